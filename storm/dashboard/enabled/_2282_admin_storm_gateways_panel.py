PANEL = 'storm_gateways'
PANEL_DASHBOARD = 'admin'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.gateways.panel.Gateways'
