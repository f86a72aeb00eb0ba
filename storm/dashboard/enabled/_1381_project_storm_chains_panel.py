PANEL = 'storm_chains'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.chains.panel.Chains'
