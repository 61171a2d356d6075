"""A Numba pipeline for functions that only compiled code calls.

Numba optimizes and emits machine code for every function, callees included, and then again for
each caller. Leaving both to the kernel that links them halves the compile time. That needs private
hooks; if any is missing, Numba's own pipeline runs instead.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen as codegen_module
from numba.core.compiler import Compiler

_ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"
_BaseLibrary: Any = getattr(codegen_module, "JITCodeLibrary", object)
LIBRARY_HOOKS = (
    "_optimize_functions",
    "_optimize_final_module",
    "_finalize_final_module",
    "_finalize_dynamic_globals",
    "_final_module",
    "_finalized",
    "_codegen",
)
CODEGEN_HOOKS = ("_data_layout", "_add_module", "_engine")


class _LinkOnlyLibrary(_BaseLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Numba writes to each function's environment slot, so those alone go to the engine."""
        self._finalize_dynamic_globals()
        slots = [
            f'@"{variable.name}" = common global ptr null'
            for variable in self._final_module.global_variables
            if variable.name.startswith(_ENVIRONMENT_PREFIX)
        ]
        self._codegen._add_module(llvm.parse_assembly("\n".join(slots)))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _InlinedLibrary(_LinkOnlyLibrary):
    """Numba's `forceinline` is a flag, and it recompiles a callee for each caller's flags."""

    def _optimize_functions(self, module: Any) -> None:
        super()._optimize_functions(module)
        for function in module.functions:
            if not function.is_declaration:
                function.add_function_attribute("alwaysinline")


def has_hooks(codegen: Any) -> bool:
    """Return whether this Numba has every private name that the libraries above rely on."""
    library = codegen.create_library("probe")
    return (
        type(library) is _BaseLibrary
        and all(hasattr(library, name) for name in LIBRARY_HOOKS)
        and all(hasattr(codegen, name) for name in CODEGEN_HOOKS)
    )


class DeferredCompiler(Compiler):  # type: ignore[misc]
    """Leaves optimization and code generation to the kernel that links the function."""

    library_class = _LinkOnlyLibrary

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        if has_hooks(codegen):
            self.state.library = self.library_class(codegen, function.__qualname__)
        return super().compile_extra(function)


class InliningCompiler(DeferredCompiler):
    """Also forces the function to be inlined."""

    library_class = _InlinedLibrary
