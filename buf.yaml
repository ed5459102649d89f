version: v2
modules:
  - path: .
    includes:
      - messages
lint:
  use:
    - STANDARD
  except:
    # The files lie beside the Go package that they generate.
    - PACKAGE_DIRECTORY_MATCH
breaking:
  use:
    - FILE
