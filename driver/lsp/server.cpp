#include "driver/lsp/server.hpp"

#include <algorithm>
#include <charconv>

#include "driver/compile.hpp"
#include "driver/format_files.hpp"
#include "driver/lsp/editing.hpp"
#include "driver/lsp/text_positions.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "serialize/pt2/json.hpp"
#include "serialize/report/escape.hpp"

namespace rewrite {
namespace {

using pt2::Json;

constexpr std::size_t kLongestMessage = std::size_t{1} << 26;
constexpr std::string_view kCapabilities =
    R"({"textDocumentSync":{"openClose":true,"change":1,"save":true},"hoverProvider":true,"definitionProvider":true,)"
    R"("documentFormattingProvider":true,"completionProvider":{"triggerCharacters":[".","\""]}})";

enum class Refusal : std::int16_t {
  NoJson = -32700,
  NoRequest = -32600,
  NoMethod = -32601,
  WrongParameters = -32602,
  TooEarly = -32002
};

/// None at the end of the input. Whatever comes before a header that gives a length is passed over.
std::optional<std::string> next_message(const EditorSession& session) {
  constexpr std::string_view kHeader = "content-length:";
  std::optional<std::size_t> length;
  std::string text;
  while (const std::optional<char> byte = session.read()) {
    if (*byte != '\n') {
      if (*byte != ' ' && *byte != '\r' && text.size() < kLongestMessage) text += *byte;
    } else if (text.empty() && length) {
      for (std::optional<char> next; text.size() < *length && (next = session.read());) text += *next;
      return text;
    } else {
      const std::string line = lower_case(std::exchange(text, {}));
      const std::size_t header = line.rfind(kHeader);
      if (std::size_t number = 0;
          header != std::string::npos &&
          std::from_chars(&line[header + kHeader.size()], &line[line.size()], number).ec == std::errc() &&
          number <= kLongestMessage)
        length = number;
    }
  }
  return std::nullopt;
}

std::string json_array(const std::vector<std::string>& items) { return "[" + joined(items, ",") + "]"; }

std::string markdown_of(const Term& term) {
  return fmt::format("```rules\n{} {}\n```\n{}", term.kind == "function" ? "fn" : term.kind, term.signature, term.doc);
}

/// An editor can open only files, so those that are built in are copied to the cache. The name ends in a slash.
std::string unpacked_folder() {
  std::vector<SourceFile> files = shipped_rule_files();
  for (const auto* more : {&shipped_descriptor_files(), &shipped_manual()})
    files.insert(files.end(), more->begin(), more->end());
  const std::size_t hash = std::hash<std::string>()(
      joined(files, [](const SourceFile& file) { return file.name + std::string(file.text); }));
  const std::string folder = real_path_of(fmt::format("{}/rewrite/shipped-{:016x}", cache_folder(), hash)) + "/";
  for (const SourceFile& file : files) {
    const std::string path = folder + file.name;
    if (path_exists(path) && read_file(path).text() == file.text) continue;
    make_folder(path.substr(0, path.rfind('/')));
    write_file(path, std::string(file.text));
  }
  return folder;
}

class LanguageServer {
 public:
  explicit LanguageServer(const EditorSession& session) : session_(session) {}

  bool serve() {
    while (const std::optional<std::string> text = next_message(session_)) {
      std::string id = "null";
      bool wants_answer = true;
      refusal_ = Refusal::NoJson;
      try {
        const pt2::JsonDocument document(*text, "the message");
        refusal_ = Refusal::NoRequest;
        const Json message = document.root();
        if (const std::optional<Json> given = message.find("id"))
          id = given->is_string() ? json_string(given->string()) : std::to_string(given->integer());
        const std::string_view method = message["method"].string();
        if (method == "exit") break;
        wants_answer = id != "null";
        const std::string result = handle(method, message);
        if (wants_answer) send(fmt::format(R"("id":{},"result":{})", id, result));
      } catch (const std::exception& failure) {
        const std::string why = json_string(failure.what());
        if (wants_answer)
          send(fmt::format(R"("id":{},"error":{{"code":{},"message":{}}})", id, static_cast<int>(refusal_), why));
        if (!wants_answer && refusal_ == Refusal::WrongParameters)
          send(fmt::format(R"("method":"window/logMessage","params":{{"type":1,"message":{}}})", why));
      }
    }
    return is_shut_down_;
  }

 private:
  struct Document {
    std::string path;
    std::optional<OpenRules> rules;
  };

  void send(std::string_view members) const {
    const std::string message = fmt::format(R"({{"jsonrpc":"2.0",{}}})", members);
    session_.write(fmt::format("Content-Length: {}\r\n\r\n{}", message.size(), message));
  }

  /// Returns the result, as JSON.
  std::string handle(std::string_view method, Json message) {
    if (is_shut_down_) throw error("the server is shut down");
    if (method == "initialize") {
      is_started_ = true;
      return fmt::format(R"({{"capabilities":{},"serverInfo":{{"name":"rewrite","version":"{}"}}}})", kCapabilities,
                         version());
    }
    refusal_ = Refusal::TooEarly;
    if (!is_started_) throw error("`initialize` comes first");
    is_shut_down_ = method == "shutdown";
    if (is_shut_down_) return "null";
    refusal_ = Refusal::NoMethod;
    const std::string_view verb = method.starts_with("textDocument/") ? method.substr(method.find('/') + 1) : "";
    const bool is_news = is_among(verb, {"didOpen", "didChange", "didSave", "didClose"});
    if (!is_news && !is_among(verb, {"hover", "definition", "completion", "formatting"}))
      throw error("there is no method `{}`", method);
    refusal_ = Refusal::WrongParameters;
    const Json params = message["params"];
    const std::string uri(params["textDocument"]["uri"].string());
    if (verb != "didOpen" && !documents_.contains(uri)) throw error("{} is not open", uri);
    if (is_news) take_news(verb, uri, params);
    return is_news ? "null" : answer(verb, documents_.at(uri), params);
  }

  void take_news(std::string_view verb, const std::string& uri, Json params) {
    const std::string path = real_path_of(path_of_uri(uri));
    if (verb == "didOpen") {
      texts_[path] = std::string(params["textDocument"]["text"].string());
      documents_[uri].path = path;
    } else if (verb == "didChange") {
      for (const Json change : params["contentChanges"].items()) {
        if (change.find("range")) throw error("a change must give the whole text");
        texts_[path] = std::string(change["text"].string());
      }
    } else if (verb == "didClose") {
      documents_.erase(uri);
      if (std::ranges::none_of(documents_, [&](const auto& other) { return other.second.path == path; }))
        texts_.erase(path);
      publish(uri, {});
    }
    for (auto& [each, document] : documents_) {
      const bool is_affected =
          !document.rules || document.path == path || !document.rules->errors().empty() ||
          !document.rules->top_folder().empty() ||
          std::ranges::count(document.rules->library().sources(), path, &Library::Source::real_path) > 0;
      if (!is_affected) continue;
      std::vector<std::string> diagnostics;
      for (const Diagnostic& found : document.rules.emplace(document.path, session_.rules, texts_).errors())
        diagnostics.push_back(diagnostic_in(document, found));
      publish(each, diagnostics);
    }
  }

  void publish(const std::string& uri, const std::vector<std::string>& diagnostics) const {
    send(fmt::format(R"("method":"textDocument/publishDiagnostics","params":{{"uri":{},"diagnostics":{}}})",
                     json_string(uri), json_array(diagnostics)));
  }

  /// A mistake in another file is shown where this one first names that file, or else at its top.
  [[nodiscard]] std::string diagnostic_in(const Document& document, const Diagnostic& found) const {
    const SourceFile text{document.path, texts_.at(document.path)};
    const std::string& top = document.rules->top_folder();
    std::optional<Span> span = span_of(found, text);
    if (!span) span = span_of(found, {document.path.substr(top.size()), text.text});
    std::string message = found.message;
    if (!span) {
      const std::string_view place = std::string_view(found.place).substr(found.place.rfind('/') + 1);
      const std::string_view name = place.substr(0, place.find(':'));
      const std::size_t named = text.text.find(std::string(name) + '"');
      span = name.empty() || named == std::string_view::npos
                 ? Span{}
                 : Span{nullptr, static_cast<std::uint32_t>(named), static_cast<std::uint32_t>(name.size())};
      if (!found.place.empty()) message = found.place + ": " + message;
    }
    for (const std::string& note : found.notes) message += "\nnote: " + note;
    if (!found.help.empty()) message += "\nhelp: " + found.help;
    return fmt::format(R"({{"range":{},"severity":1,"source":"rewrite","message":{}}})",
                       json_range(text.text, span->offset, span->length), json_string(message));
  }

  [[nodiscard]] std::string answer(std::string_view verb, const Document& document, Json params) const {
    const SourceFile text{document.path, texts_.at(document.path)};
    if (verb == "formatting") return formatting_edits(text);
    const OpenRules& rules = document.rules.value();
    const std::size_t cursor =
        offset_of(text.text, params["position"]["line"].integer(), params["position"]["character"].integer());
    std::vector<std::string> items;
    if (verb == "completion") {
      const Completions found = completions_at(rules, text, cursor);
      const std::string range = json_range(text.text, found.start, cursor - found.start);
      for (const Term& term : found.terms) {
        // The protocol's numbers for a function and for a constant.
        const int kind = term.signature.find('(') != std::string::npos ? 3 : 21;
        items.push_back(fmt::format(
            R"({{"label":{0},"kind":{1},"detail":{2},"documentation":{3},"textEdit":{{"range":{4},"newText":{0}}}}})",
            json_string(term.name), kind, json_string(term.signature), json_string(term.doc), range));
      }
      return json_array(items);
    }
    const std::vector<Term> terms = terms_at(rules, text, cursor);
    if (terms.empty()) return "null";
    if (verb == "hover")
      return fmt::format(R"({{"contents":{{"kind":"markdown","value":{}}}}})",
                         json_string(joined(terms, markdown_of, "\n\n")));
    for (const Term& term : terms) {
      if (term.span.file == nullptr) continue;
      items.push_back(fmt::format(R"({{"uri":{},"range":{}}})", json_string(uri_for(*term.span.file, rules)),
                                  json_range(term.span.file->text, term.span.offset, term.span.length)));
    }
    return json_array(items);
  }

  /// None for a text with a syntax error, which its diagnostics show.
  static std::string formatting_edits(const SourceFile& text) try {
    const std::string tidy = format_text(text);
    if (tidy == text.text) return "[]";
    return fmt::format(R"([{{"range":{},"newText":{}}}])", json_range(text.text, 0, text.text.size()),
                       json_string(tidy));
  } catch (const Error&) {
    return "null";
  }

  [[nodiscard]] std::string uri_for(const SourceFile& file, const OpenRules& rules) const {
    const auto& sources = rules.library().sources();
    const auto own = std::ranges::find(sources, &file, [](const Library::Source& source) { return &source.file; });
    std::string path = own != sources.end() ? own->real_path : rules.top_folder() + file.name;
    if (own == sources.end() && rules.top_folder().empty()) path = unpacked_folder() + file.name;
    const auto open = std::ranges::find_if(documents_, [&](const auto& entry) { return entry.second.path == path; });
    return open != documents_.end() ? open->first : uri_of_path(path);
  }

  const EditorSession& session_;
  UnsavedTexts texts_;
  std::map<std::string, Document> documents_;  ///< by URI
  Refusal refusal_ = Refusal::NoJson;          ///< what it means if the present message fails now
  bool is_started_ = false;
  bool is_shut_down_ = false;
};

}  // namespace

bool serve_editor(const EditorSession& session) { return LanguageServer(session).serve(); }

}  // namespace rewrite
