project('uthash', version: '2.3.0', license: 'BSD-1-Clause')
headers = meson.current_source_dir() / 'src'
