"""CUDA is part of PyTorch and has no package to stand in for, so this patches `torch` once it has been imported."""

import importlib.machinery
import sys


class AfterTorch:
    def find_spec(self, name, path, target=None):
        if name != "torch":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            importlib.import_module("standin_cuda")

        spec.loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, AfterTorch())
