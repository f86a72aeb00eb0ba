"volume_extension:volume_actions:initialize_connection": "rule:admin_api"
"volume_extension:volume_actions:terminate_connection": "rule:admin_api"
