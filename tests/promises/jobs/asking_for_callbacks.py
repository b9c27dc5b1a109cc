"""Asks PyTorch, as c10d and other tools do, whether anyone follows its record functions."""

import ctypes
import json
import os

import torch

library = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so"))
has_callbacks = library._ZN2at12hasCallbacksEv
has_callbacks.restype = ctypes.c_bool
USER_SCOPE = 7


def count_user_scope_callbacks():
    found = (ctypes.c_uint32 * 128)()
    library._ZN2at16getStepCallbacksENS_11RecordScopeE(found, USER_SCOPE)
    return found[2]  # The size of its SmallVector.


weight = torch.ones(1 << 20, device="cuda", requires_grad=True)
answers = [[has_callbacks(), count_user_scope_callbacks()]]
with torch.autograd.profiler.profile():
    answers.append([has_callbacks(), count_user_scope_callbacks()])
(weight * weight).sum().backward()
print(json.dumps(answers))
