"""Error logs of CANN, HCCL, MindSpore and torch_npu: what they say, and which tasks they mean."""
