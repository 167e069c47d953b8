site_name: rgcv
site_description: Choose how much to smooth, and learn how far to trust the choice
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [attr_list, mkdocs-click, pymdownx.superfences, {pymdownx.snippets: {check_paths: true}}, tables, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_root_full_path: false, show_source: false, heading_level: 3, members_order: source}
validation: {anchors: warn, omitted_files: warn}
nav:
  - index.md
  - Start here:
      - I have an image or a table: first-steps.md
      - I have a smoother: own-smoother.md
      - I have several predictors: additive.md
      - I have a scikit-learn pipeline: sklearn.md
  - Guide: [choosing.md, verdict.md, images.md, measuring.md, noise.md, curves.md, inverse.md, large-data.md, plugins.md]
  - Evidence: [method.md, algorithms.md, calibration.md, benchmarks.md]
  - Reference: [api.md, cli.md, files.md, architecture.md]
