import json
from pathlib import Path


def test_the_file_is_valid_and_has_its_values():
    settings = json.loads(Path("/app/settings.json").read_text())
    assert settings == {"region": "north-2", "replicas": 6, "tenants": ["orchard", "harbour"]}


def test_the_example_is_kept():
    assert json.loads(Path("/app/settings.example.json").read_text())["region"] == "local"
