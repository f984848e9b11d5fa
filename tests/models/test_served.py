"""A served model, on a loopback server that misbehaves in each way that real ones do."""

import base64
import itertools
import logging
import math
import random
import re
import threading

import numpy as np
import pytest
from scene_reader import Reader

import hubspoke
from benchmarks.loopback import serving
from hubspoke.addresses import is_address, read_address
from hubspoke.cli.main import main
from hubspoke.models.served import replies, server
from hubspoke.models.served.throttle import Throttle

import colour_quiz as quiz
import planted
from colour_quiz import answer, value

TRIALS = 4


@pytest.fixture(autouse=True)
def _no_certificates(tmp_path, monkeypatch):
    """Each client would read the system's, which takes longer than a small audit's requests."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture
def audit(tmp_path, cold_cache, monkeypatch):
    monkeypatch.setattr(server, "_FIRST_WAIT", 0.0005)
    numbers = itertools.count()

    def run(url, foils=None, **options):
        options = {"no_inside": True, "out": tmp_path / f"run{next(numbers)}"} | options
        with planted.no_report():
            return hubspoke.audit({"m": url}, foils=foils or quiz.yes_no_questions(24), **options)

    return run


def every_kind():
    sets = quiz.yes_no_questions(24), quiz.pairs(12), quiz.choices(12), quiz.open_questions(12)
    return dict(zip("abcd", sets, strict=True))


def test_a_faulty_server_gives_the_scores_of_a_healthy_one(audit, monkeypatch):
    monkeypatch.setattr(server, "_LEAST_TIMEOUT", 0.2)
    monkeypatch.setattr(server, "_TIMES_THE_SLOWEST", 0)
    faults = ["throttle", (500, "No"), (503, "Yes"), "cut", "garble", "omit"]
    rng, met = random.Random(0), set()

    def fault(number, request):
        met.add(found := "hang" if number in (20, 200) else rng.choice(faults + [None] * 18))
        return found

    with serving(quiz.seeing) as healthy, serving(quiz.seeing, fault=fault) as faulty:
        expected, found = (audit(served.url, every_kind()) for served in (healthy, faulty))
    assert met == {*faults, "hang", None}
    assert found.results.equals(expected.results)
    assert np.array_equal(planted.logits(found.folder), planted.logits(expected.folder))
    assert value(found, "auroc", dataset="a") == value(found, "circular_accuracy") == 1


@pytest.mark.parametrize("settings", [{"has_logprobs": False}, {"thinks": True}])
def test_without_logprobs_the_text_gives_the_same_answers(audit, settings):
    with serving(quiz.seeing, **settings) as served:
        run = audit(served.url, every_kind())
    for dataset, metric in zip(
        "abcd", ("accuracy", "pairwise_accuracy", "circular_accuracy", "exact_match"), strict=True
    ):
        assert value(run, metric, dataset=dataset) == 1
    assert any("gives no logprobs" in warning for warning in run.warnings)
    assert any("thinks first" in warning for warning in run.warnings) == ("thinks" in settings)


@pytest.mark.parametrize(
    ("refused", "complaint", "logprobs"),
    [
        (lambda body: "max_tokens" in body, "Use max_completion_tokens instead", True),
        (lambda body: "temperature" in body, "temperature is not supported", True),
        (lambda body: body.get("top_logprobs", 0) > 5, "top_logprobs is at most 5", True),
        (lambda body: "logprobs" in body, "Unexpected fields", False),
    ],
)
def test_a_setting_that_the_server_refuses_is_given_up(audit, refused, complaint, logprobs):
    with serving(quiz.seeing, fault=lambda _, r: refused(r.body) and (400, complaint)) as served:
        run = audit(served.url)
    assert value(run, "accuracy") == 1
    assert any("gives no logprobs" in warning for warning in run.warnings) != logprobs


@pytest.mark.parametrize(("foils", "texts"), [(quiz.yes_no_questions, 60), (quiz.pairs, 120)])
@pytest.mark.usefixtures("all_conflict_scenes")
def test_the_dry_run_counts_the_requests_and_they_keep_to_their_budget(audit, foils, texts):
    with serving(quiz.seeing) as served:
        dry = audit(served.url, foils(60), no_inside=False, dry_run=True)
        assert len(served.requests) == TRIALS
        run = audit(served.url, foils(60), no_inside=False)
    asked, counts = served.requests[2 * TRIALS :], dry.models["m"].passes
    assert counts["requests"] == len(asked)
    tokens = sum(100 * len(r.urls) + len(r.text) // 4 + 1 for r in asked)
    assert counts["tokens"] == pytest.approx(tokens, rel=0.02)
    of_conflict = sum('Does this photo show "a ' in request.text for request in asked)
    assert 250 < of_conflict + TRIALS + 1 <= 300
    assert texts < len(asked) - of_conflict <= 3 * texts
    for question in ("layers", "transfers", "modality"):
        assert answer(run, question) == (
            "not measured",
            "that needs its layers, which a server does not show",
        )


def test_requests_come_photo_by_photo(audit):
    with serving(quiz.seeing) as served:
        audit(served.url, concurrency=1)
    runs = [urls for urls, _ in itertools.groupby(r.urls for r in served.requests[TRIALS:])]
    assert len(runs) == 12 + 1


@pytest.mark.slow
@pytest.mark.usefixtures("all_conflict_scenes")
def test_the_profile_and_the_conflict_test_work_on_a_served_model(tmp_path):
    reader = Reader()

    def cannot_count_and_believes_text(photos, text):
        caption = text.partition('"')[2].partition('"')[0]
        if told := re.search(r"shows (a \w+ (?:circle|square|triangle|star))", text):
            is_true = caption == told[1]
        else:
            is_true = caption.startswith("a ") and reader.score(photos, [caption])[0]
        return {"yes": 0.9, "no": 0.1} if is_true else {"yes": 0.1, "no": 0.9}

    with serving(cannot_count_and_believes_text) as served:
        run = hubspoke.audit({"m": served.url}, foils=["drawn/colour", "drawn/count"], out=tmp_path)
    assert answer(run, "skill", dataset="drawn/colour")[0] == "has it"
    assert answer(run, "skill", dataset="drawn/count")[0] == "lacks it"
    assert answer(run, "conflict")[0] == "text"
    place, evidence = answer(run, "lost_in")
    assert place == "not measured"
    assert "server" in evidence


def test_a_run_that_reaches_its_limit_goes_on_from_there(audit):
    with serving(quiz.seeing) as whole, serving(quiz.seeing) as served:
        expected, stops = audit(whole.url, every_kind()), 0
        while True:
            before = len(served.requests)
            try:
                run = audit(served.url, every_kind(), max_requests=61)
                break
            except hubspoke.InputError as error:
                assert "--max-requests" in str(error)  # noqa: PT017
                assert len(served.requests) - before == 60  # One more asks for the model's name.
                stops += 1
    assert stops >= 2
    assert len(served.requests) <= len(whole.requests) + stops * (TRIALS + 3 * 4)
    assert run.results.equals(expected.results)


def test_a_server_that_goes_down_stops_the_run_and_loses_no_answer(audit):
    with serving(quiz.seeing, fault=lambda n, _: n > 20 and (502, "down")) as served:
        with pytest.raises(hubspoke.InputError, match=r"does not answer: HTTP 502.*is kept"):
            audit(served.url)
        served.fault, answered = (
            lambda *_: None,
            [(r.urls, r.text) for r in served.requests[TRIALS:20]],
        )
        served.requests.clear()
        assert value(audit(served.url), "accuracy") == 1
    assert sum((r.urls, r.text) in answered for r in served.requests) == 4


@pytest.mark.parametrize("status", [400, 500])
def test_an_item_that_the_server_always_refuses_is_left_out_and_counted(audit, status):
    sets = {"open": quiz.open_questions(12), "choice": quiz.choices(12)}
    with serving(quiz.seeing, fault=lambda _, r: "photo 3?" in r.text and (status, "A")) as served:
        run = audit(served.url, sets)
    rows = run.results.filter(analysis="foil", model="m", metric="circular_accuracy")
    assert rows.filter(rows["condition"].is_null()).select("value", "n").row(0) == (1, 11)
    assert "with no score from m (the server" in (run.folder / "manifest.json").read_text()


@pytest.mark.parametrize("has_logprobs", [True, False])
def test_cached_answers_are_used_only_while_the_server_still_gives_them(audit, has_logprobs):
    with serving(quiz.seeing, has_logprobs=has_logprobs) as served:
        audit(served.url, first := quiz.yes_no_questions(80))
        served.requests.clear()
        assert value(audit(served.url, first), "accuracy") == 1
        assert len(served.requests) == (TRIALS + 4 if has_logprobs else TRIALS + 2 + 16)
        served.brain = lambda photos, text: {"Yes": 0.8, "No": 0.2}
        # The new model's answers on other items must not vouch for the old one's.
        audit(served.url, other := quiz.pairs(40))
        run = audit(served.url, {"first": first, "other": other})
    assert (value(run, "accuracy", dataset="first"), value(run, "yes_rate", dataset="first")) == (
        0.5,
        1,
    )


def test_no_secret_is_stored_or_shown_and_no_other_key_is_sent(
    tmp_path, cold_cache, monkeypatch, capfd, caplog
):
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 3))
    caplog.set_level(logging.DEBUG)
    secrets = ["pass/w0rd", "s3cret-query", "s3cret-key", "other-key"]
    secrets.append(base64.b64encode(b"me:pass/w0rd").decode())
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "HF_TOKEN"):
        monkeypatch.setenv(name, "other-key")
    (tmp_path / "netrc").write_text("default login me password other-key")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    with serving(quiz.seeing) as served, serving(quiz.seeing) as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        url = served.url.replace("//", "//me:pass/w0rd@") + "?key=s3cret-query#planted"

        def status(model, *more):
            foils, out = tmp_path / "foils.csv", tmp_path / "run"
            return main(["audit", model, "--foils", str(foils), "--out", str(out), *more])

        assert status(served.url, "--dry-run") == 0
        assert "Authorization" not in served.requests[-1].headers
        assert status(f"m={url}", "--dry-run") == 0
        assert served.requests[-1].headers["Authorization"] == f"Basic {secrets[-1]}"
        monkeypatch.setenv("HUBSPOKE_API_KEY", "s3cret-key\n")
        assert status(url) == 0
        last = served.requests[-1]
        assert last.headers["Authorization"] == "Bearer s3cret-key"
        assert last.path == "/v1/chat/completions?key=s3cret-query"
        assert status(url, "--twin", url) == 0
        assert status(url.replace("http", "htp")) == 2
        served.fault = lambda *_: (401, " ".join(secrets[:3]))
        assert status(url) == 2
        served.fault = lambda *_: (307, f"{proxy.url}/chat/completions")
        assert status(url) == 2
    assert not proxy.requests
    assert not any("other-key" in str(request.headers) for request in served.requests)
    shown = "".join(capfd.readouterr()) + caplog.text
    assert all(said in shown for said in ("HUBSPOKE_API_KEY", "redirects", f"{served.url}#planted"))
    written = [
        path for part in ("run", "cache") for path in (tmp_path / part).rglob("*") if path.is_file()
    ]
    everything = b"".join(path.read_bytes() + bytes(path) for path in written) + shown.encode()
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_mistakes_are_refused_before_any_item_is_sent(audit):
    with serving(quiz.seeing, models=("one", "two")) as served:
        with pytest.raises(hubspoke.InputError, match=r"lists 2 models: one, two.*#MODEL"):
            audit(served.url)
        with pytest.raises(hubspoke.InputError, match="no likelihood"):
            audit(served.url, scoring="likelihood")
        assert not served.requests
        served.fault = lambda _, request: request.urls and (400, "no mmproj")
        with pytest.raises(hubspoke.InputError, match=r"no mmproj.*takes photos"):
            audit(f"{served.url}#two")
    with pytest.raises(hubspoke.InputError, match="Check the address"):
        audit(served.url)
    with pytest.raises(hubspoke.InputError, match="--concurrency is for served models"):
        audit(quiz.Scorer(), concurrency=4)


@pytest.mark.parametrize(
    ("text", "shown", "login"),
    [
        ("http://host:8000", "http://host:8000/v1", ""),
        ("HTTPS://host/api/v1/#org/model@q4", "https://host/api/v1#org/model@q4", ""),
        ("http://[::1]:80/v1/chat/completions?key=k", "http://[::1]:80/v1", ""),
        ("http://me:p%40ss@host/v1#m", "http://host/v1#m", "me:p@ss"),
        ("http://me:p@ss@host/v1", "http://host/v1", "me:p@ss"),
        ("http://me:12#34@host/v1", "http://host/v1", "me:12#34"),
        ("http://me:12?34@host/v1", "http://host/v1", "me:12?34"),
        ("http://me:12/34@host/v1#m@q4", "http://host/v1#m@q4", "me:12/34"),
        ("http://token@host/openai", "http://host/openai", "token"),
    ],
)
def test_an_address_is_parted_from_its_login(text, shown, login):
    assert (str(address := read_address(text)), address.login) == (shown, login)


def test_no_name_or_path_is_taken_for_an_address():
    names = "org/model@abc", "C:/models/a@b/c", "runs/a:b", "name=org/model", "./a"
    assert not any(map(is_address, names))
    assert all(map(is_address, ("htp://host/v1", "me:secret@host/v1", "http:/me:secret@host")))


def test_a_word_outside_the_top_list_gets_a_bound_and_spellings_add_up():
    top = [(token, math.log(p)) for token, p in (("Yes", 0.5), (" yes", 0.3), ("a", 0.05))]
    assert np.exp(replies.log_probabilities(top, ("yes", "no"))) == pytest.approx([0.8, 0.05])
    assert np.exp(replies.log_probabilities(top[:2], "AB")) == pytest.approx([0.2, 0.2])
    assert np.exp(replies.log_probabilities([*top, ("B", -3)], "AB"))[0] < 0.05


@pytest.mark.parametrize(
    ("text", "option"),
    [
        *(("B", 1), ("**B.** a dog", 1), ("Answer: C", 2), ("The answer is (B).", 1), ("b", 1)),
        *(("A dog.", 1), ("A dog is on the bench", None), ("D", None), ("(A) or (B)", None)),
        *(("", None), ("I cannot tell", None), ("Answer: two", 2)),
    ],
)
def test_an_option_is_read_from_a_text_and_never_guessed(text, option):
    assert replies.option_in(text, ["a cat", "the dog", "2"]) == option


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Yes.", 0),
        ("**No**, it is not", 1),
        ("Answer: yes", 0),
        ("I have no idea", None),
        ("Not so", None),
    ],
)
def test_yes_or_no_is_read_from_a_text(text, said):
    assert replies.yes_or_no_in(text) == said


def test_an_overloaded_server_gets_half_as_many_requests_at_once_and_then_more_again():
    def room(throttle):
        """How many requests start, of 16 that are waiting."""
        started, release = [], threading.Event()

        def request():
            with throttle.slot():
                started.append(not release.is_set())
                release.wait()

        threads = [threading.Thread(target=request) for _ in range(16)]
        for thread in threads:
            thread.start()
            thread.join(0.01)
        release.set()
        for thread in threads:
            thread.join()
        return sum(started)

    throttle = Throttle(8)
    with throttle.slot() as first, throttle.slot() as second:
        throttle.slow_down(first)
        throttle.slow_down(second)
    assert room(throttle) == 4
    for _ in range(100):
        throttle.speed_up()
    assert room(throttle) == 8
