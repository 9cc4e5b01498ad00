"""Cross-validation and model selection on triangles. Nothing here reads rows again, or knows a formula."""
