PANEL = 'storm_chains'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'storm'
ADD_PANEL = 'storm.dashboard.chains.panel.Chains'

EXTRA_TABS = {
    'openstack_dashboard.dashboards.project.volumes.tabs.VolumeDetailTabs': (
        'storm.dashboard.volumes.cinder.ChainTab',
    ),
}
