site_name: bspline_nets
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: readthedocs
nav:
  - Quick start: index.md
  - Networks and notation: networks.md
  - Building:
      - formulas.md
      - constructions.md
      - inside.md
      - compact.md
      - separated.md
      - folded.md
      - composite.md
      - functions.md
      - your-own-lemma.md
      - scores.md
  - Exact scores:
      - densities.md
      - chains.md
      - targets.md
      - schedules.md
      - predictions.md
  - Using scores:
      - testing-samplers.md
      - sampling.md
      - learning.md
      - fitting.md
      - export.md
      - training.md
  - Checking:
      - verifying.md
      - sharpness.md
      - certificates.md
      - score-proofs.md
      - proofs.md
      - rounding.md
      - counts.md
      - rates.md
      - gallery.md
  - The paper:
      - lemmas.md
      - claims.md
      - departures.md
      - sizes.md
  - Reference:
      - api.md
      - files.md
      - environments.md
      - performance.md
      - contributing.md
markdown_extensions:
  - l2m4m:LaTeX2MathMLExtension  # mathematics as MathML, which needs no script
plugins:
  - search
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
