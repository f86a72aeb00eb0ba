PANEL = 'storm_boxes'
PANEL_DASHBOARD = 'admin'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.boxes.panel.Boxes'
