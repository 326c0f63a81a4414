site_name: srcdiff
site_dir: build/site
# So that the built pages also open from a folder, with no server.
use_directory_urls: false
hooks: [docs/site/hooks.py]
watch: [README.md, srcdiff]
extra_css: [docs/site/style.css]

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
      pygments_style: xcode

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site/hooks.py]
            docstring_style: null
            members: false
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_attribute_values: false

nav:
  - Start:
      - srcdiff: README.md
      - docs/tutorial.md
      - docs/pitfalls.md
      - From other tools: docs/switching.md
  - Recipes:
      - docs/recipes/ode.md
      - docs/recipes/posterior.md
      - docs/recipes/network.md
      - docs/recipes/inversion.md
      - docs/recipes/sparse.md
      - docs/recipes/solver.md
      - docs/recipes/package.md
      - examples/README.md
  - Taking derivatives:
      - docs/derivatives.md
      - docs/jacobians.md
      - docs/debugging.md
      - docs/rules.md
      - docs/tape.md
  - What is differentiated:
      - docs/python.md
      - docs/numpy.md
      - docs/scipy.md
      - docs/packages.md
      - docs/solvers.md
      - docs/singular-points.md
      - docs/coverage.md
  - Speed and memory:
      - docs/jit.md
      - docs/memory.md
      - docs/performance.md
  - With other tools:
      - SciPy's optimisers: docs/optimisers.md
      - docs/interop.md
      - docs/pickling.md
      - docs/exporting.md
      - docs/command-line.md
  - API:
      - docs/api/transforms.md
      - docs/api/steering.md
      - docs/api/tools.md
      - docs/api/rules.md
      - docs/api/tape.md
      - docs/api/nn.md
      - docs/api/interop.md
      - docs/api/errors.md
  - The project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/architecture.md
      - benchmarks/README.md
