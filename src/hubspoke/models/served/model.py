"""A served model, as an audit scores it."""

from dataclasses import replace

from hubspoke.addresses import is_address, read_address
from hubspoke.data.benchmark import Items
from hubspoke.data.images.photo import Several, each_of
from hubspoke.errors import InputError
from hubspoke.files import is_dry
from hubspoke.models.generative.model import Generative
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.model import Model
from hubspoke.models.prompt_settings import LIKELIHOOD
from hubspoke.models.served.chat import Chat
from hubspoke.models.served.server import Server
from hubspoke.models.served.store import ServedStore
from hubspoke.models.source import ModelSource


def open_model(source: ModelSource) -> Model | None:
    if not is_address(source.model):
        return None
    if source.prompt_settings.scoring == LIKELIHOOD:
        raise InputError(
            f"--scoring {LIKELIHOOD}: the chat protocol gives no likelihood of a caption, so "
            f"{source.name} cannot be scored so. Leave it out."
        )
    server = Server(read_address(str(source.model)), source.concurrency, source.most_requests)
    return Served(Chat(server), source)


class Served(Generative):
    """It has no key: the server's model may change, so only its checked answers are reused."""

    def __init__(self, chat: Chat, source: ModelSource) -> None:
        super().__init__(GenerativeScorer(chat, source.prompt_settings), ServedStore)
        self._chat, warnings = chat, list(chat.warnings(source.name))
        if is_dry():
            warnings.append(
                f"The time of {source.name} holds if its server answers {source.concurrency} "
                "requests at once as quickly as one."
            )
        self.info = replace(
            self.info,
            key=None,
            description=f"{chat.identity['model']}, on a server",
            is_served=True,
            answers_without_photo=chat.reads_text_alone,
            warnings=warnings,
        )

    def check(self, items: Items, *, looks_inside: bool = True) -> None:
        self._chat.try_photo(each_of(items.photos[0])[0])
        if any(isinstance(photo, Several) for photo in items.photos):
            self.info = replace(self.info, takes_several_photos=self._chat.takes_several_photos())
