"""`rewrite lsp`, with a real client, and with messages that no client should send."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
import pytest_asyncio
from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities

SHAPES = "version 2\n/// The last axis.\nexport fn last_axis(x: tensor) -> int = x.rank - 1\nfn private() = 1\n"
RULES = """\
version 2
use "shapes é.rules", version_1

/// It is fast.
feature quick
/// Its lanes.
setting lanes: int = 4
/// A sign change.
pattern negated(x) = neg(x)
/// It has no sign.
analysis positive(t) -> bool:
  abs(_) => true
  _ => false

/// Goes first.
rule one:
  abs(negated(size)) if has("quick") && size.last_axis < setting("lanes") => abs(size)
rule two after one: abs(x) if positive(x) => x
rule three:
  aten.relu(x) if "😀é" != "" && gcd(2, 4) == 2 && is_computed(x) => aten.abs(x)
"""


def position_of(text, marked):
    """Where the `^` in `marked` is, in the text that holds the rest of `marked`."""
    lines = re.split(r"\r\n|\n", text[: text.index(marked.replace("^", "")) + marked.index("^")])
    return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder, self.texts = client, folder, {}

    def document(self, name):
        return types.TextDocumentIdentifier((self.folder / name).as_uri())

    async def show(self, name, text):
        """Opens or changes a file without saving it, and gives its diagnostics."""
        uri = self.document(name).uri
        if name in self.texts:
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, uri), [change])
            )
        else:
            self.client.text_document_did_open(
                types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "rules", 1, text))
            )
        self.texts[name] = text
        await self.formatting(name)  # answers come in order
        return self.diagnostics(name)

    def diagnostics(self, name):
        return list(self.client.diagnostics[self.document(name).uri])

    async def formatting(self, name):
        params = types.DocumentFormattingParams(self.document(name), types.FormattingOptions(8, False))
        return await self.client.text_document_formatting_async(params)

    async def ask(self, request, name, marked):
        params = getattr(types, f"{request.title()}Params")(self.document(name), position_of(self.texts[name], marked))
        return await getattr(self.client, f"text_document_{request}_async")(params)


@pytest_asyncio.fixture(params=["visual-studio-code"])
async def editor(request, rewrite, tmp_path):
    (tmp_path / "shapes é.rules").write_text(SHAPES)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    client = await ClientServerConfig([str(rewrite.program), "lsp"], server_env=environment).start()
    await client.initialize_session(types.InitializeParams(client_capabilities(request.param)))
    yield Editor(client, tmp_path)
    await client.shutdown_session()
    await client.stop()


@pytest.mark.asyncio
@pytest.mark.parametrize("editor", ["visual-studio-code", "neovim"], indirect=True)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_diagnostics_follow_the_unsaved_text(editor, newline):
    assert await editor.show("my.rules", RULES) == []
    wrong = RULES.replace("gcd(2, 4)", "gdc(2, 4)").replace("\n", newline)
    [found] = await editor.show("my.rules", wrong)
    assert found.message == "there is no op or function `gdc`\nhelp: did you mean `gcd`?"
    assert found.range == types.Range(position_of(wrong, "^gdc"), position_of(wrong, "gdc(2, 4)^"))
    [found] = await editor.show("my.rules", RULES + "example (x: f32[2]) -> aten.relu(y)")
    assert found.message.startswith("`y` is not defined")
    example = RULES + "example (x: f32[2])\ny = aten.relu(x)\n->\ny\n"
    assert await editor.show("my.rules", example) == []
    [found] = await editor.show("my.rules", example + "rul four: abs(x) => x")
    assert found.message.endswith("did you mean `rule`?")
    assert await editor.show("my.rules", RULES) == []


@pytest.mark.asyncio
async def test_an_importer_sees_unsaved_changes_until_they_are_dropped(editor):
    await editor.show("my.rules", RULES)
    await editor.show("shapes é.rules", SHAPES.replace("export ", ""))
    assert "is not exported" in editor.diagnostics("my.rules")[0].message
    await editor.show("shapes é.rules", SHAPES + "fn (")
    [found] = editor.diagnostics("my.rules")
    assert "shapes é.rules:5:4: expected a function's name" in found.message
    assert found.range.start == position_of(RULES, "^shapes")
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document("shapes é.rules")))
    await editor.formatting("my.rules")
    assert editor.diagnostics("my.rules") == editor.diagnostics("shapes é.rules") == []


@pytest.mark.asyncio
async def test_every_target_of_a_descriptor_is_checked(editor):
    text = (
        'version 2\ntarget "+odd":\n  features no_bool\ntarget "t" extends "tosa":\n  limit tosa.abs: x.rank < 3 "no"\n'
    )
    assert await editor.show("my.target", text) == []
    assert "TOSA 1.0" in (await editor.ask("hover", "my.target", '"to^sa"')).contents.value
    assert "feature no_bool" in (await editor.ask("hover", "my.target", "no_^bool")).contents.value
    for right, wrong in [("no_bool", "no_boll"), ("x.rank", "y.rank"), ('"tosa"', '"tossa"')]:
        [found] = await editor.show("my.target", text.replace(right, wrong))
        assert found.range.start == position_of(text, "^" + right)


@pytest.mark.asyncio
async def test_hover_gives_the_signature_and_the_doc(editor):
    await editor.show("my.rules", RULES + "rule unfinished: abs(")
    for marked, said in {
        "size.last^_axis": "fn last_axis(x: tensor) -> int\n```\nThe last axis.",
        "(^negated(": "pattern negated(x: tensor)\n```\nA sign change.",
        "if posi^tive": "analysis positive(t: tensor) -> bool\n```\nIt has no sign.",
        "vers^ion_1": "module version_1",
        '"qu^ick"': "feature quick\n```\nIt is fast.",
        '"^lanes"': "setting lanes: int = 4\n```\nIts lanes.",
        "after o^ne": "rule one\n```\nGoes first.",
        "aten.re^lu": "op aten.relu(self: tensor)",
        "= ne^g(": "op neg(x: tensor)",
        "&& gcd^(": "That function of two ints.",
    }.items():
        assert said in (await editor.ask("hover", "my.rules", marked)).contents.value
    for marked in ("(si^ze))", "&& ^size.", "Goes^ first", "\n^\n"):
        assert await editor.ask("hover", "my.rules", marked) is None


@pytest.mark.asyncio
async def test_definitions_are_in_files_that_an_editor_can_open(editor):
    await editor.show("my.rules", RULES)
    [own] = await editor.ask("definition", "my.rules", "size.last^_axis")
    assert (own.uri, own.range.start) == (editor.document("shapes é.rules").uri, position_of(SHAPES, "^last_axis"))
    assert (await editor.ask("definition", "my.rules", '"sha^pes'))[0].uri == own.uri
    for name in ("gcd", "is_computed", "aten.relu"):
        [found] = await editor.ask("definition", "my.rules", f"^{name}(")
        path = Path(unquote(found.uri.removeprefix("file://")))
        assert path.is_relative_to(editor.folder / "cache")
        assert path.read_text().splitlines()[found.range.start.line][found.range.start.character :].startswith(name)

    # A shipped file takes the place of the one that is built in.
    assert await editor.show(path, path.read_text()) == []
    for mistake in ("fn f() = missing(1)\n", "fn (\n"):
        [found] = await editor.show(path, path.read_text() + mistake)
        assert found.range.start.line == path.read_text().count("\n")
        assert "op aten.relu(" in (await editor.ask("hover", path, "op ^aten.relu(")).contents.value


@pytest.mark.asyncio
@pytest.mark.parametrize(
    ("typed", "replaced", "offered", "withheld"),
    [
        ("fn f(x) = las", "las", {"last_axis", "negated", "gcd", "tosa.add"}, {"private", "quick"}),
        ("fn f(x) = x.las", "las", {"last_axis", "shape"}, {"tosa.add"}),
        ("fn f(x) = tosa.", "tosa.", {"tosa.add"}, {"add"}),
        ('fn f() = has("qu', "qu", {"quick", "optimize"}, {"lanes", "add"}),
        ('fn f() = setting("', "", {"lanes", "macs"}, {"quick"}),
        ("rule four before ", "", {"one", "two"}, {"add"}),
        ("phase pol", "pol", {"polish"}, {"add"}),
        ("use ver", "ver", {"version_1", "core", "core.shapes"}, {"add", "shapes é.rules"}),
        ('use "sha', "sha", {"shapes é.rules"}, {"core"}),
        ('target "t":\n  features int, q', "q", {"quick"}, {"lanes"}),
    ],
)
async def test_completion_offers_what_fits(editor, typed, replaced, offered, withheld):
    await editor.show("my.rules", RULES + typed)
    items = await editor.ask("completion", "my.rules", RULES + typed + "^")
    labels = {item.label for item in items}
    assert offered <= labels
    assert not withheld & labels
    assert items[0].text_edit.range.end.character - items[0].text_edit.range.start.character == len(replaced)


@pytest.mark.asyncio
async def test_a_file_is_offered_only_what_its_modules_export(editor):
    async def offered(head, typed):
        await editor.show("my.rules", head + typed)
        return {item.label for item in await editor.ask("completion", "my.rules", typed + "^")}

    for head, sees_version_1 in [("version 2\n", False), ("version 2\nuse version_1\n", True), ("", True)]:
        assert ("is_computed" in await offered(head, "fn f() = is_")) == sees_version_1
        assert ("laid_out" in await offered(head, 'fn f() = has("')) == sees_version_1
    assert await offered("", 'fn f() = miss("') == await offered("", "// a") == set()


@pytest.mark.asyncio
async def test_formatting_replaces_the_whole_text(editor):
    await editor.show("my.rules", "fn f( )=1\r\n// 😀")
    [edit] = await editor.formatting("my.rules")
    assert (edit.new_text, edit.range.end) == ("fn f() = 1\n// 😀\n", types.Position(1, 5))
    await editor.show("my.rules", "fn f( =")
    assert await editor.formatting("my.rules") is None


def framed(message):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def test_it_survives_malformed_messages(rewrite):
    document = {"uri": "untitled:Untitled-1"}
    hover = {"id": 9, "method": "textDocument/hover"}
    far = {"textDocument": document, "position": {"line": 2**62, "character": -(2**63)}}
    exchange = [
        (framed({"id": 1, "method": "shutdown"}), -32002),
        (framed({"id": "a", "method": "initialize"}), "result"),
        (framed(b"{oops\xff"), -32700),
        (framed(b"[" * 5000), -32700),
        (framed(b""), -32700),
        (framed([1]), -32600),
        (framed({"id": [], "method": "shutdown"}), -32600),
        (b"noise\r\n\r\nContent-Length: -4\r\n\r\nContent-Length: 99999999999999\r\n\r\n{}", None),
        (framed({"id": 2, "method": "no/such"}), -32601),
        (framed({"method": "$/cancelRequest"}), None),
        (framed(hover), -32602),
        (framed(hover | {"params": far}), -32602),
        (framed({"method": "textDocument/didOpen", "params": {"textDocument": document}}), None),
        (
            framed({"method": "textDocument/didOpen", "params": {"textDocument": document | {"text": "fn f() = 1"}}}),
            None,
        ),
        (framed(hover | {"params": far}), "result"),
        (framed({"id": 3, "method": "shutdown"}), "result"),
        (framed(hover | {"params": far}), -32600),
        (framed({"method": "exit"}), None),
    ]
    ran = subprocess.run([rewrite.program, "lsp"], input=b"".join(sent for sent, _ in exchange), capture_output=True)
    messages = [json.loads(body) for body in re.split(rb"Content-Length: \d+\r\n\r\n", ran.stdout)[1:]]
    answers = [each["error"]["code"] if "error" in each else "result" for each in messages if "id" in each]
    assert answers == [answer for _, answer in exchange if answer]
    assert [each["params"]["diagnostics"] for each in messages if "diagnostics" in each.get("params", {})] == [[]]
    assert ran.returncode == 0
    assert (
        subprocess.run([rewrite.program, "lsp"], input=b"Content-Length: 50\r\n\r\n{", capture_output=True).returncode
        == 1
    )
