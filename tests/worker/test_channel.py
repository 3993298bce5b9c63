import socket
import threading
import tracemalloc

import numpy as np

from cinn_like.ir.dtypes import BFLOAT16
from cinn_like.worker._channel import Channel


def sent(message):
    near, far = map(Channel, socket.socketpair())
    (sender := threading.Thread(target=near.send, args=[message])).start()
    received = far.receive(60)
    sender.join()
    near.close(), far.close()
    return received


def test_arrays_arrive_whole_and_writable_whatever_their_size_and_layout():
    large = np.arange(300 * 200).reshape(300, 200).astype(BFLOAT16)
    large.flags.writeable = False
    arrays = dict(large=large, turned=large.T, small=large[0, :3], empty=large[:0], bits=large.view("uint16") > 9)
    for name, got in sent(arrays).items():
        assert got.dtype == arrays[name].dtype and np.array_equal(got, arrays[name]) and got.flags.writeable


def test_weights_are_copied_only_into_the_receiver():
    weights = np.ones(2**20)
    tracemalloc.start()
    sent({"w": weights})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.2 * weights.nbytes
