// Starts `rewrite lsp` for pattern files and descriptors.
const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient("rewrite", { command: "rewrite", args: ["lsp"] }, { documentSelector: ["rewrite"] });

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
