# The same build as CMakeLists.txt, for Linux. Sources are listed when Meson configures, so after adding a .cpp or .fbs
# file, run `meson setup --reconfigure`. New rules and descriptors are picked up by every build.
project(
  'rewrite',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false'],
)

fs = import('fs')
list_files = find_program('scripts/list-files')
embed = find_program('scripts/embed')
hint = 'On Debian or Ubuntu: sudo apt-get install '
flatbuffers = dependency('flatbuffers', not_found_message: hint + 'libflatbuffers-dev flatbuffers-compiler')
# The one beside the headers: Python packages put other versions of flatc on PATH, whose code these reject.
flatc = find_program(flatbuffers.get_variable('includedir') / '../bin/flatc', 'flatc')

# Contraction into fused multiply-adds would make folded constants depend on the machine.
add_project_arguments('-Wno-missing-field-initializers', '-Wno-non-virtual-dtor', '-ffp-contract=off', language: 'cpp')
if meson.get_compiler('cpp').get_id() == 'gcc'
  # GCC 12 warns falsely about std::string and std::variant once they are inlined.
  add_project_arguments('-Wno-restrict', '-Wno-maybe-uninitialized', language: 'cpp')
else
  # Clang warns about a deprecated call inside libstdc++ 12's own std::stable_sort.
  add_project_arguments('-Wno-deprecated-declarations', language: 'cpp')
endif

base = [
  dependency('fmt', not_found_message: hint + 'libfmt-dev'),
  dependency('threads'),
  dependency('boost', version: '>=1.74', not_found_message: hint + 'libboost-dev'),
  dependency('range-v3', method: 'cmake', not_found_message: hint + 'librange-v3-dev'),
]
formats = [
  flatbuffers,
  dependency('simdjson', not_found_message: hint + 'libsimdjson-dev'),
  dependency('zlib', not_found_message: hint + 'zlib1g-dev'),
  dependency('libdeflate', not_found_message: hint + 'libdeflate-dev'),
]
if not meson.get_compiler('cpp').has_header('protozero/pbf_reader.hpp')
  error(hint + 'libprotozero-dev')
endif
program_options = dependency(
  'boost',
  version: '>=1.74',
  modules: ['program_options'],
  not_found_message: hint + 'libboost-program-options-dev',
)

library_folders = ['ir', 'patterns', 'targets', 'passes', 'serialize', 'backends', 'driver']
sources = {'kernels': []}
foreach folder : library_folders + ['cli', 'tests']
  sources += {folder: []}
  foreach file : run_command(list_files, '*.cpp', folder, check: true).stdout().split()
    if not file.startswith('tests/integration/') and not file.startswith('ir/support/os/windows/')
      part = file.startswith('ir/eval/') ? 'kernels' : folder
      sources += {part: sources[part] + [file]}
    endif
  endforeach
endforeach

foreach embedded : [
  ['shipped_rule_files', '*.rules', 'patterns/rules'],
  ['shipped_recordings', '*.recorded', 'patterns/rules'],
  ['shipped_manual', 'rule-language.md', 'docs'],
  ['shipped_descriptor_files', '*.target', 'targets/descriptors'],
  ['shipped_tflite_schema', 'tflite.fbs', 'serialize/tflite'],
]
  layer = embedded[2] == 'docs' ? 'patterns' : embedded[2].split('/')[0]
  generated = custom_target(output: embedded[0] + '.cpp', command: [embed, '@OUTPUT@', embedded], build_always_stale: true)
  sources += {layer: sources[layer] + [generated]}
endforeach

schema_headers = []
foreach schema : run_command(list_files, '*.fbs', 'serialize', 'backends', check: true).stdout().split()
  schema_headers += custom_target(
    input: schema,
    output: fs.stem(schema) + '_generated.h',
    command: [flatc, '--cpp', '--scoped-enums', '-o', '@OUTDIR@', '@INPUT@'],
  )
endforeach

# At -O2 alone, GCC leaves the kernels' loops scalar. None of these changes a result.
kernels = static_library(
  'rewrite_kernels',
  sources['kernels'],
  cpp_args: ['-ftree-vectorize', '-fno-math-errno', '-fno-trapping-math'],
  dependencies: base,
)
ir = static_library('rewrite_ir', sources['ir'], link_whole: kernels, dependencies: base)
patterns = static_library('rewrite_patterns', sources['patterns'], link_with: ir, dependencies: base)
targets = static_library('rewrite_targets', sources['targets'], link_with: patterns, dependencies: base)
passes = static_library('rewrite_passes', sources['passes'], link_with: targets, dependencies: base)
serialize = static_library(
  'rewrite_serialize',
  sources['serialize'] + schema_headers,
  link_with: targets,
  dependencies: [base, formats],
)
backends = static_library(
  'rewrite_backends',
  sources['backends'] + schema_headers,
  cpp_args: '-ftree-vectorize',
  link_with: [passes, serialize],
  dependencies: [base, flatbuffers],
)
driver = static_library(
  'rewrite_driver',
  sources['driver'] + schema_headers,
  cpp_args: '-DREWRITE_VERSION="@0@"'.format(meson.project_version()),
  link_with: backends,
  dependencies: base,
)
cli = static_library('rewrite_cli', sources['cli'], link_with: driver, dependencies: [base, program_options])
program = executable('rewrite', 'cli/main.cc', link_with: cli, dependencies: base, install: true)

objects = []
foreach layer : [ir, patterns, targets, passes, serialize, backends, driver]
  objects += layer.extract_all_objects(recursive: true)
endforeach
static_library('rewrite', objects: objects, install: true)
headers = run_command(list_files, '*.hpp', library_folders, check: true).stdout().split()
install_headers(headers, subdir: 'rewrite', preserve_path: true)
subdir('packaging')

executable(
  'mutate_rules',
  ['bench/mutate_rules.cpp', 'bench/mutate_rules_edits.cpp'],
  link_with: patterns,
  dependencies: base,
  build_by_default: false,
)

doctest = dependency('doctest', required: get_option('tests'))
if doctest.found()
  # Tests spend their time in the libraries, so optimizing them would only slow the build.
  unoptimized = ['optimization=0']
  # A library of its own: in a unity build, a test would include doctest's header first, without its implementation.
  test_main = static_library('test_main', 'tests/main.cc', dependencies: doctest, override_options: unoptimized)
  tests = executable(
    'rewrite_tests',
    sources['tests'] + schema_headers,
    link_with: [driver, test_main],
    dependencies: [base, doctest],
    override_options: unoptimized,
  )
  test('unit', tests, workdir: meson.project_source_root(), timeout: 1200)
endif
