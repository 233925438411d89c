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
  - Networks and notation: reference/networks.md
  - Building:
      - reference/formulas.md
      - reference/constructions.md
      - reference/inside.md
      - reference/compact.md
      - explanations/separated.md
      - explanations/folding.md
      - explanations/composite.md
      - reference/functions.md
      - reference/own-claims.md
      - reference/scores.md
  - Exact scores:
      - reference/densities.md
      - reference/chains.md
      - reference/targets.md
      - reference/schedules.md
      - reference/predictions.md
  - Using scores:
      - reference/testing-samplers.md
      - reference/sampling.md
      - reference/learning.md
      - explanations/fitting.md
      - reference/export.md
      - reference/training.md
  - Checking:
      - reference/verifying.md
      - reference/sharpness.md
      - reference/certificates.md
      - explanations/score-proofs.md
      - explanations/proofs.md
      - explanations/rounding.md
      - reference/counts.md
      - reference/rates.md
      - reference/plots.md
  - The paper:
      - reference/lemmas.md
      - reference/claims.md
      - explanations/departures.md
      - reference/sizes.md
  - Reference:
      - reference/api.md
      - reference/files.md
      - reference/environments.md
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
