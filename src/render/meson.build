common_sources += files(
  'plain.c',
  'text.c',
  'text_buffers.c',
  'text_findings.c',
  'text_job.c',
  'text_memory.c',
  'text_style.c',
)

offline_sources += files(
  'calls.c',
  'diff.c',
  'formats.c',
  'github.c',
  'gzip.c',
  'holdings.c',
  'html.c',
  'html_sources.c',
  'html_verdict.c',
  'html_views.c',
  'json.c',
  'junit.c',
  'layout.c',
  'timeline.c',
)

# Each module comes after those that it imports.
page = custom_target('page',
  input: files(
    'page/page.html',
    'page/page.css',
    'page/charts.css',
    'page/words.js',
    'page/dom.js',
    'page/data.js',
    'page/charts.js',
    'page/timeline.js',
    'page/code.js',
    'page/verdict.js',
    'page/flame.js',
    'page/lines.js',
    'page/detail.js',
    'page/segments.js',
    'page/main.js',
  ),
  output: 'page.html',
  command: [find_program('../../scripts/join-page'), '@OUTPUT@', '@INPUT@'],
)
offline_sources += custom_target('page_source',
  input: page,
  output: 'page_source.c',
  command: [find_program('../../scripts/embed-text'), 'gmt_page_source', '@INPUT@', '@OUTPUT@'],
)
