"""A photo as a request carries it: its pixels, and none of its file's metadata."""

import base64
import io
import threading
from collections import OrderedDict
from concurrent.futures import Future

from hubspoke.data.images.photo import Photo

_MOST_LOSSLESS_PIXELS = 2**20


class DataUrls:
    """Keeps the latest few, so that requests that are under way together share one encoding."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._latest: OrderedDict[str, Future[str]] = OrderedDict()

    def __call__(self, photo: Photo) -> str:
        mine: Future[str] = Future()
        with self._lock:
            url = self._latest.setdefault(photo.digest, mine)
            if len(self._latest) > self._most:
                self._latest.popitem(last=False)
        if url is mine:
            try:
                mine.set_result(_encoded(photo))
            except BaseException as error:
                mine.set_exception(error)
        return url.result()


def _encoded(photo: Photo) -> str:
    """As PNG, so that the server gets what a local model does. A large photo goes as JPEG."""
    image, file = photo.open(), io.BytesIO()
    image.info.clear()
    if is_small := image.width * image.height <= _MOST_LOSSLESS_PIXELS:
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=95, subsampling=0)
    content = base64.b64encode(file.getvalue()).decode()
    return f"data:image/{'png' if is_small else 'jpeg'};base64,{content}"
