PANEL = 'storm_quotas'
PANEL_DASHBOARD = 'admin'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.quotas.panel.Quotas'
