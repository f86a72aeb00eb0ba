PANEL = 'storm_incidents'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.incidents.panel.Incidents'
