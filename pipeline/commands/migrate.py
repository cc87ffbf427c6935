"""`reid migrate`."""

import time
from contextlib import closing
from pathlib import Path

from pipeline.commands.options import CamerasOption, GalleryOption, ModelsOption, gallery_option


def migrate(cameras: CamerasOption, gallery: GalleryOption = None, models: ModelsOption = None) -> None:
    """Back a gallery up, and embed its pictures again with the settings' appearance model."""
    from pipeline.console import console, progress_bar
    from pipeline.gallery import migration
    from pipeline.gallery.store import open_store
    from pipeline.run.site import Site
    from pipeline.settings import load_settings

    settings = load_settings(cameras)
    address = gallery_option(gallery) if gallery else settings.live_gallery(cameras)
    beside = address if isinstance(address, Path) else cameras
    backup = beside.absolute().with_name(f"{beside.absolute().name}.{time.strftime('%Y%m%d-%H%M%S')}.gallery")
    model = settings.appearance.model, Site(settings, models, cameras=[]).embedder
    with closing(open_store(address, create=False)) as store, progress_bar() as progress:
        task = progress.add_task("Sightings", total=None)
        changed = migration.migrate(store, *model, backup, lambda: progress.advance(task))
    if changed:
        console.print(
            f"Migrated. The backup is {backup}; it does not expire, so delete it when you are satisfied."
        )
    else:
        console.print("The gallery already has this model.")
