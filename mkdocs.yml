site_name: bspline_nets
strict: true
use_directory_urls: false  # so that the built pages also open as files
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
exclude_docs: |
  /hooks/
  __pycache__/
theme:
  name: material
  font: false  # the reader's own fonts, so that a page fetches nothing
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.integrate  # one side column in place of two leaves room for wide tables
extra_css:
  - style.css
hooks:
  - docs/hooks/examples.py
  - docs/hooks/mathematics.py
nav:
  - Start: index.md
  - Tutorials:
      - tutorials/check-a-lemma.md
      - tutorials/make-a-table.md
      - tutorials/your-own-lemma.md
      - tutorials/test-a-sampler.md
  - Explanations:
      - explanations/sawtooth.md
      - explanations/dependencies.md
      - explanations/separated.md
      - explanations/folding.md
      - explanations/time-bands.md
      - explanations/composite.md
      - explanations/fitting.md
      - explanations/proofs.md
      - explanations/departures.md
  - Reference:
      - reference/notation.md
      - The paper's lemmas:
          - reference/lemmas.md
          - reference/constructions.md
          - reference/sizes.md
          - reference/verifying.md
          - reference/sharpness.md
          - reference/rates.md
          - reference/own-claims.md
      - Networks:
          - reference/networks.md
          - reference/compact.md
          - reference/functions.md
          - reference/scores.md
          - reference/export.md
      - Exact scores:
          - reference/densities.md
          - reference/targets.md
          - reference/schedules.md
      - Samplers and data:
          - reference/testing-samplers.md
          - reference/sampling.md
          - reference/learning.md
      - The package:
          - reference/formulas.md
          - reference/plots.md
          - reference/files.md
          - reference/environments.md
          - reference/api.md
  - Performance: performance.md
  - Contributing: contributing.md
markdown_extensions:
  - admonition
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - markdown-exec:
      ansi: "off"
      languages: [console, python]
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            heading_level: 3
