"""Importing it picks a rank's module, unless one has been picked."""

import os

import standin_device


def setting(name, open_mpi_name, default):
    return int(os.environ.get(name) or os.environ.get(f"OMPI_COMM_WORLD_{open_mpi_name}") or default)


ranks, place = setting("WORLD_SIZE", "SIZE", 1), setting("LOCAL_RANK", "LOCAL_RANK", -1)
if ranks > 1 and place >= 0 and "HLS_MODULE_ID" not in os.environ:
    listed = os.environ.get("HABANA_VISIBLE_MODULES")
    assert listed is None or place <= listed.count(","), "HABANA_VISIBLE_MODULES has too few modules for this rank"
    os.environ["HLS_MODULE_ID"] = listed.split(",")[place] if listed else str(place)
standin_device.offer_backend("hccl")
