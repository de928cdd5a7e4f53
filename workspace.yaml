# For `dagster dev` or `dg dev`: run either in a project's folder with `-w` naming this file, or set COTEVO_PROJECT.
load_from:
  - python_module:
      module_name: cotevo_dagster.assets.definitions
      location_name: cotevo
