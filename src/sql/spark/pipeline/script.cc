#include "sql/spark/pipeline/script.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace lakekey::pipeline {
namespace {

// The cells of an exported notebook need no semicolons.
void EndCells(std::string& text) {
  if (!text.starts_with("-- Databricks notebook source")) return;
  for (std::size_t at = 0; (at = text.find("\n-- COMMAND --", at)) != std::string::npos;)
    text.replace(at + 1, 3, ";--");
}

}  // namespace

void CheckScriptSize(const std::string& path, std::size_t bytes) {
  constexpr std::size_t kMaxBytes = 16 << 20;
  if (bytes <= kMaxBytes) return;
  throw Error(ErrorKind::kLimit, Str("{} is over {} MiB of SQL", path, kMaxBytes >> 20),
              "split it, and keep data in files that read_files reads");
}

Script::Script(std::string path, std::string text, const Parameters& parameters)
    : path_(std::move(path)), text_(std::move(text)) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.erase(0, 3);
  EndCells(text_);
  Substitute(parameters);
  try {
    tokens_ = sql::spark::Lex(text_);
  } catch (const DialectError& error) {
    const bool is_parameter =
        std::string_view(text_).substr(error.position().offset).starts_with("${");
    throw LocatedError(error.kind(), Location(error.position().offset),
                       is_parameter ? "this parameter has no value" : error.reason(),
                       is_parameter ? Msg("add `--param NAME=VALUE`") : error.advice());
  }
  for (const Token& token : tokens_) {
    const std::size_t at = token.text.find("${");
    if (at == std::string_view::npos || token.text.find('}', at) == std::string_view::npos)
      continue;
    throw LocatedError(ErrorKind::kUsage, Location(token.position.offset + at),
                       "this parameter has no value", Msg("add `--param NAME=VALUE`"));
  }
  PairBrackets();
}

void Script::Substitute(const Parameters& parameters) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text_.find("${", at)) != std::string::npos; at += 2) {
    const auto found = std::find_if(parameters.rbegin(), parameters.rend(), [&](const auto& each) {
      return std::string_view(text_).substr(at + 2).starts_with(each.first + "}");
    });
    if (at < done || found == parameters.rend()) continue;
    result += text_.substr(done, at - done) + found->second;
    done = at + found->first.size() + 3;
    CheckScriptSize(path_, result.size());
  }
  text_ = result + text_.substr(done);
}

void Script::PairBrackets() {
  constexpr std::size_t kMaxBrackets = 200;
  closing_.resize(tokens_.size());
  std::iota(closing_.begin(), closing_.end(), 0);
  std::vector<std::size_t> open;
  const auto fail = [&](std::size_t token, const std::string& message, ErrorKind kind) {
    Span{this, token, token + 1}.Fail(message, "check the brackets of this statement", kind);
  };
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i].Is("(")) {
      open.push_back(i);
      if (open.size() > kMaxBrackets)
        fail(i, Str("brackets are nested over {} deep", kMaxBrackets), ErrorKind::kLimit);
    } else if (tokens_[i].Is(")")) {
      if (open.empty()) fail(i, "this bracket closes none", ErrorKind::kUsage);
      closing_[open.back()] = i;
      open.pop_back();
    } else if ((tokens_[i].Is(";") || tokens_[i].kind == TokenKind::kEnd) && !open.empty()) {
      fail(open.back(), "this bracket is never closed", ErrorKind::kUsage);
    }
  }
}

std::string Script::Location(std::size_t offset) const {
  offset = std::min(offset, text_.size());
  const auto after = std::ranges::upper_bound(
      tokens_, offset, {}, [](const Token& token) { return token.position.offset; });
  sql::Position position;
  if (after != tokens_.begin()) position = std::prev(after)->position;
  position =
      position.After(std::string_view(text_).substr(position.offset, offset - position.offset));
  return Str("{}:{}:{}", path_, position.line, position.column);
}

const Token& Span::At(std::size_t token) const {
  if (script == nullptr) return sql::kEndToken;
  return token >= begin && token < end ? script->tokens()[token] : script->tokens().back();
}

std::string Span::Text() const {
  return empty() ? "" : script->text().substr(offset(), At(end - 1).end() - offset());
}

std::string Span::Words() const {
  std::string words;
  for (std::size_t i = begin; i < end; ++i) {
    words.append(At(i).text).push_back(' ');
    if (!At(i).grain.empty()) words += sql::GrainComment(At(i).grain);
  }
  return words;
}

std::size_t Span::Find(sql::Words words) const {
  int depth = 0;
  for (std::size_t i = begin; i < end; i = script->Closing(i) + 1) {
    if (At(i - 1).Is(".")) continue;
    if (depth == 0 && IsAny(At(i), words)) return i;
    if (IsAny(At(i), {"CASE", "["})) ++depth;
    if (IsAny(At(i), {"END", "]"}) && depth > 0) --depth;
  }
  return end;
}

std::vector<Span> Span::Split(std::string_view word) const {
  std::vector<Span> parts;
  for (std::size_t from = begin; from <= end; from = parts.back().end + 1)
    parts.push_back(Part(from, Part(from, end).Find({word})));
  return parts;
}

Span Span::Bare() const {
  Span bare = *this;
  while (bare.At(bare.begin).Is("(") && script->Closing(bare.begin) + 1 == bare.end)
    bare = Part(bare.begin + 1, bare.end - 1);
  return bare;
}

void Span::Fail(const Message& message, Message hint, ErrorKind kind) const {
  throw LocatedError(kind, Location(), message, std::move(hint));
}

void Span::WithLocation(const std::function<void()>& step) const {
  try {
    step();
  } catch (const LocatedError&) {
    throw;
  } catch (const DialectError& error) {
    throw LocatedError(error.kind(), script->Location(offset() + error.position().offset),
                       error.reason(), error.advice());
  } catch (const Error& error) {
    Fail(error.message(), error.advice(), error.kind());
  }
}

Cursor::Cursor(const Span& span)
    : TokenCursor(span.empty() ? std::span<const Token>()
                               : std::span(span.script->tokens()).first(span.end),
                  span.At(span.end), span.begin),
      span_(span) {}

void Cursor::Expect(std::string_view phrase) {
  if (!Take(phrase)) Expected(phrase);
}

void Cursor::ExpectEnd() const {
  if (AtEnd()) return;
  Rest().Fail(Str("did not expect {} here", Peek().text),
              "look for a missing semicolon or comma before it");
}

const Token& Cursor::Next() {
  if (AtEnd()) Expected("more");
  return Advance();
}

std::string Cursor::Name(std::string_view what) {
  if (!Peek().IsName() || Peek().value.empty()) Expected(what);
  return Next().value;
}

std::vector<std::string> Cursor::Dotted(std::string_view what) {
  std::vector<std::string> parts = {Name(what)};
  while (Take(".")) parts.push_back(Name(what));
  return parts;
}

Span Cursor::Bracketed() {
  if (!Sees("(")) Expected("(");
  const std::size_t open = at();
  Seek(span_.script->Closing(open) + 1);
  return span_.Part(open + 1, at() - 1);
}

std::vector<std::string> Cursor::Names() {
  const bool is_bracketed = Take("(");
  std::vector<std::string> names = CommaList([&] { return Name("a column's name"); });
  if (is_bracketed) Expect(")");
  return names;
}

Span Cursor::Until(sql::Words words, std::string_view what) {
  const Span found = span_.Part(at(), Rest().Find(words));
  if (found.empty()) Expected(what);
  Seek(found.end);
  return found;
}

void Cursor::Expected(std::string_view what) const {
  const std::string_view found = span_.script->tokens()[at()].text;
  Rest().Fail(Str("expected {}, but found {}", what,
                  found.empty() ? "the end of the file" : found.substr(0, 60)),
              Msg("`lakekey run --help` lists the statements"));
}

void Cursor::Refuse(const std::string& construct, Message hint) const {
  Rest().Fail(Str("lakekey does not run {}", construct), std::move(hint), ErrorKind::kUnsupported);
}

}  // namespace lakekey::pipeline
