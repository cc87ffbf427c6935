"""`reid migrate`."""

import time
from contextlib import closing
from pathlib import Path

from pipeline.commands.options import CamerasOption, GalleryOption, ModelsOption, gallery_option


def migrate(cameras: CamerasOption, gallery: GalleryOption = None, models: ModelsOption = None) -> None:
    """Back a gallery up, and embed its pictures again with the settings' appearance model."""
    from pipeline.gallery import reembedding
    from pipeline.service.gallery_service import open_gallery
    from pipeline.service.models import SiteModels
    from pipeline.settings import load_settings
    from pipeline.terminal import console, progress_bar

    settings = load_settings(cameras)
    address = gallery_option(gallery) if gallery else settings.live_gallery(cameras)
    beside = address if isinstance(address, Path) else cameras
    backup = beside.absolute().with_name(f"{beside.absolute().name}.{time.strftime('%Y%m%d-%H%M%S')}.gallery")
    model = settings.appearance.model, SiteModels(settings, models, cameras=[]).embedder
    with closing(open_gallery(address, create=False)) as store, progress_bar() as progress:
        task = progress.add_task("Sightings", total=None)
        done = reembedding.migrate(store, *model, backup, lambda: progress.advance(task))
    console.print(done)
