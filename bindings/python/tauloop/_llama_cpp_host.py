"""What a logits processor cannot learn from llama-cpp-python's call alone.

The host tells a processor nothing of a request, runs its grammar only afterwards, and prints an
exception in place of raising it. Given a logit_bias, it also drops the whole list of processors,
because it assigns the result of list.extend. So three of a Llama's methods are wrapped here.
"""

import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

_NO_SEED = (-1, 0xFFFFFFFF)
_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.single), ("p", np.single)])


class Host:
    """A processor's view of the Llama that calls it."""

    def __init__(self, llama: Any) -> None:
        self.llama = llama
        self.new_completion = False
        self.generating = False
        """Whether a call of generate is under way."""
        self.first_token = True
        """Of that call."""
        self.error: BaseException | None = None
        """To be raised once the host's own code is running again."""
        self._seed_given = False
        if hasattr(llama, "_create_completion") and not hasattr(llama, "_tauloop_seeded"):
            llama._tauloop_seeded = llama._seed not in _NO_SEED
            _wrap(llama, "_create_completion", _completion)
            _wrap(llama, "generate", _generation)
            _note_seeding(llama)

    def seed(self) -> int | None:
        """The host's seed for this completion, if the user gave the call or the Llama one."""
        seeded = self._seed_given or getattr(self.llama, "_tauloop_seeded", False)
        return int(self.llama._seed) % 2**64 if seeded else None

    def is_drafting(self) -> bool:
        """Whether the tokens that the host passes may run on into a draft."""
        return self.generating and not self.first_token and self.llama.draft_model is not None

    def under_grammar(self, scores: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
        """A copy of the row, masked by the request's grammar. Applying one does not move it."""
        chain = getattr(self.llama, "_sampler", None)
        if chain is None:
            return np.array(scores, np.float32)
        import llama_cpp

        candidates = np.zeros(len(scores), _CANDIDATE)
        candidates["id"], candidates["logit"] = np.arange(len(scores)), scores
        data = candidates.ctypes.data_as(llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data, len(scores), -1, False)
        ours = {place for place, _ in chain.custom_samplers}  # They have no name to ask for.
        for place in set(range(llama_cpp.llama_sampler_chain_n(chain.sampler))) - ours:
            sampler = llama_cpp.llama_sampler_chain_get(chain.sampler, place)
            if llama_cpp.llama_sampler_name(sampler) == b"grammar":
                llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
        return np.array(candidates["logit"])

    def raise_any_error(self, *_: Any) -> bool:
        """A stopping criterion, which the host calls outside llama.cpp, after each token."""
        error, self.error = self.error, None
        if error is not None:
            raise error
        return False


class _Processors(list[Any]):
    def extend(self, bias: Iterable[Any]) -> "_Processors":  # type: ignore[override]
        """The bias goes first, since nothing acts after the token has been chosen."""
        return _Processors([*bias, *self])


def _wrap(llama: Any, name: str, wrapper: Callable[..., Any]) -> None:
    # Through a weak reference, so that the model is still freed as soon as its user lets go of it.
    method, reference = getattr(type(llama), name), weakref.ref(llama)

    @functools.wraps(method)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        processors = options.get("logits_processor") or []
        hosts = [each._host for each in processors if isinstance(getattr(each, "_host", 0), Host)]
        call = functools.partial(method, reference(), *arguments)
        return wrapper(call, options, hosts) if hosts else call(**options)

    setattr(llama, name, wrapped)


def _note_seeding(llama: Any) -> None:
    """Each completion calls `set_seed` too, with a seed that it has made from the last one."""
    method, reference = type(llama).set_seed, weakref.ref(llama)

    @functools.wraps(method)
    def set_seed(seed: int) -> None:
        owner: Any = reference()
        if sys._getframe(1).f_locals.get("self") is not owner:
            owner._tauloop_seeded = seed not in _NO_SEED
        method(owner, seed)

    llama.set_seed = set_seed


def _completion(
    call: Callable[..., Any], options: dict[str, Any], hosts: list[Host]
) -> Iterator[Any]:
    for host in hosts:
        host.new_completion = True
        host._seed_given = options.get("seed") not in (None, *_NO_SEED)
    yield from call(**options | {"logits_processor": _Processors(options["logits_processor"])})


def _generation(
    call: Callable[..., Any], options: dict[str, Any], hosts: list[Host]
) -> Iterator[int]:
    import llama_cpp

    criteria = llama_cpp.StoppingCriteriaList([host.raise_any_error for host in hosts])
    if options.get("stopping_criteria") is not None:
        criteria.append(options["stopping_criteria"])
    try:
        for host in hosts:
            host.first_token = host.generating = True
        yield from call(**options | {"stopping_criteria": criteria})
    finally:
        for host in hosts:
            host.generating = False
