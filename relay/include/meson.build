# pip installs the same files; see setup.py. storm.pc finds the header from
# its own place, so none follows libdir or includedir.
install_data('storm/service.h', 'storm/view.h', install_dir: 'include/storm')
install_data('storm.pc', install_dir: 'lib/pkgconfig')

# What a plugin may call is all that storm-relay exports.
exported_symbols = files('service.symbols')
export_arguments = [
  '-Wl,--dynamic-list=' + meson.current_source_dir() / 'service.symbols',
]
