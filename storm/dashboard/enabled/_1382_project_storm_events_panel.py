PANEL = 'storm_events'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.events.panel.Events'
