"""Download the files that Ollama imports from a Hugging Face repository: download_model.py REPOSITORY FOLDER."""

import sys

from huggingface_hub import snapshot_download

# The repositories also hold ONNX exports, several times the size of the weights.
PATTERNS = ["*.json", "merges.txt", "model.safetensors"]

if __name__ == "__main__":
    repository, folder = sys.argv[1:]
    snapshot_download(repository, local_dir=folder, allow_patterns=PATTERNS)
