# The quick part of .ci/lint. The hooks run through uv, so they use the versions in pyproject.toml.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi, jupyter]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: uv run ruff format --force-exclude
        language: system
        types_or: [python, pyi, jupyter, markdown]
        require_serial: true
      - id: layers
        name: import layers
        entry: uv run lint-imports
        language: system
        files: ^src/
        pass_filenames: false
      - id: versions
        name: recorded versions
        entry: uv run .ci/pin --check
        language: system
        files: ^pyproject\.toml$
        pass_filenames: false
