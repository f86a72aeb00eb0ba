# shellcheck shell=bash
# StorM's DevStack plugin. DevStack sources this file once for each phase.

# shellcheck source=devstack/lib/storm
source "$STORM_DIR/devstack/lib/storm"

if is_service_enabled storm; then
    case $1/${2-} in
    stack/pre-install)
        check_storm_prerequisites
        ;;
    stack/install)
        echo_summary "Installing StorM"
        install_storm
        build_storm_image
        ;;
    stack/post-config)
        echo_summary "Configuring StorM"
        configure_storm
        ;;
    stack/extra)
        echo_summary "Starting StorM"
        init_storm
        start_storm
        ;;
    stack/test-config)
        configure_storm_tempest
        verify_storm
        ;;
    unstack/*)
        stop_storm
        ;;
    clean/*)
        cleanup_storm
        ;;
    esac
fi
