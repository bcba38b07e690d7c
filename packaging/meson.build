# What `meson install` installs, beside the program and the library.

custom_target(
  'completion',
  output: 'rewrite',
  command: [program, '--completion'],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

# The templates hold only relative paths, so an installation may be moved.
libdir = get_option('prefix') / get_option('libdir')
includedir = get_option('prefix') / get_option('includedir')
lib_to_include = run_command('realpath', '-ms', '--relative-to', libdir, includedir, check: true).stdout().strip()
values = {'PROJECT_VERSION': meson.project_version(), 'LIB_TO_INCLUDE': lib_to_include}
foreach file, folder : {'rewrite.pc': 'pkgconfig', 'rewriteConfig.cmake': 'cmake/rewrite'}
  configure_file(input: file + '.in', output: file, configuration: values, install_dir: get_option('libdir') / folder)
endforeach
import('cmake').write_basic_package_version_file(
  name: 'rewrite',
  version: meson.project_version(),
  compatibility: 'AnyNewerVersion',
)
