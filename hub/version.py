"""The release number, for the modules that `import hub` loads."""

__version__ = "0.2.0"
