import standin_device

from . import PRESENT, rules

DERBY_STAND_IN = True


def device_count():
    return len(PRESENT)


def is_available():
    return device_count() > 0


def get_device_name():
    rules.open(0)
    return "GAUDI2"


def memory_stats():
    rules.open(0)
    return {"Limit": standin_device.FREE_BYTES + (768 << 20), "InUse": 768 << 20}


def synchronize():
    rules.open(0)
    standin_device.trace("synchronize")
