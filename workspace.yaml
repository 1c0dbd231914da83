load_from:
  - python_module:
      module_name: pairwise_pipeline.definitions
      location_name: pairwise
