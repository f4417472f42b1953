site_name: shiftcps
site_description: Calibrated predictive distributions for any model, under covariate shift
use_directory_urls: false

theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

nav:
  - Getting started: index.md
  - Installing: install.md
  - Guides:
      - How ShiftRegressor works: shift-regressor.md
      - Classification: classification.md
      - The data that you have: data.md
      - Asking a distribution: answers.md
      - Acting on the target: acting.md
      - Decisions: decisions.md
      - Plots: plots.md
      - Learning the shift: shift.md
  - Other methods:
      - Choosing a method: methods.md
      - Harder and easier rows: conditional.md
      - Cross-conformal and full systems: cross-and-full.md
      - Imprecise ratios: robust.md
      - Treatment effects: treatment-effects.md
      - Streams: streams.md
      - Migration: migration.md
  - In production:
      - Serving: serving.md
      - Dask: dask.md
      - Recipes: recipes.md
      - MLflow: mlflow.md
      - Rust and C: rust.md
      - What is saved: privacy.md
  - Reference:
      - Glossary: glossary.md
      - Guarantees: guarantees.md
      - API:
          - Estimators: api/estimators.md
          - Systems and distributions: api/distributions.md
          - Shift and evaluation: api/evaluation.md
          - Streams: api/streams.md
          - Dask: api/dask.md
          - crepes_weighted: api/crepes_weighted.md
      - File format: file-format.md
      - Benchmarks: benchmarks.md
      - Evidence: evidence.md
      - Architecture: architecture.md

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            separate_signature: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
