#include <arrow/util/compression.h>

#include <random>

#include "format/text/csv_splitter.h"
#include "format/text_fixture.h"
#include "types/text/strings.h"

namespace lakekey::format::text_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Clean(const std::string& csv, const TextOptions& options = {}) {
  return Opened({csv}, Format::kCsv, options).As(Format::kCsv);
}

std::string Refusal(const std::string& csv, const TextOptions& options = {}) {
  return ErrorOf([&] { Clean(csv, options); });
}

std::string Packed(arrow::Compression::type kind, const std::string& text) {
  const auto codec = Ok(arrow::util::Codec::Create(kind));
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::string packed(codec->MaxCompressedLen(std::ssize(text), bytes), '\0');
  packed.resize(Ok(codec->Compress(std::ssize(text), bytes, std::ssize(packed),
                                   reinterpret_cast<std::uint8_t*>(packed.data()))));
  return packed;
}

TEST(Csv, ReadsFilesAsPeopleSaveThem) {
  for (const char* csv : {
           "id,name\n1,Ann\n2,\n",
           "\ufeffid,name\r\n1,Ann\r\n2,",
           "id,name\r1,Ann\r2,\r",
           "id;name\n1;Ann\n2;\n",
           "id\tname\n1\tAnn\n2\t\n",
           "id|name\n1|Ann\n2|\n",
           "sep=:\r\nid:name\n1:Ann\n2:\n",
           "\n\nid,name\n\n1,Ann\n   \n2,\n\n",
           "id,name,\n1,Ann,\n2,,\n",
           "id,name\n1,Ann,\n2,,\n",
           "id,name,\n1,Ann\n2,\n",
           "id, name\n1, \"Ann\"\n2, \n",
           " id ,name \n1,\"Ann\" \n2,\n",
           "\"id\",\"name\"\n\"1\",\"Ann\"\n\"2\",\"\"\n",
       }) {
    const Opened opened({csv});
    EXPECT_EQ(opened.As(Format::kCsv), "id,name\n1,Ann\n2,\n") << csv;
    EXPECT_EQ(opened.warnings(), "") << csv;
  }
}

TEST(Csv, WarnsOfEveryLineThatItSkips) {
  for (const char* title :
       {"Sales report\n", "Sales,\n,\n", "Report\n", "# made by hand, on Monday, at noon\n",
        "Exported:,2024-03-09\nBy:,finance\n\n"}) {
    const Opened opened({Str("{}id,name\n1,Ann\n", title)});
    EXPECT_EQ(opened.source().column_names().front(), "id") << title;
    EXPECT_EQ(opened.source().size(), 1) << title;
    EXPECT_THAT(opened.warnings(), HasSubstr("above the header")) << title;
  }
  const Opened bare({"a,b\n,\n1,2\n,\n"});
  EXPECT_EQ(bare.source().size(), 1);
  EXPECT_EQ(bare.warnings(), "f1: skipped 2 rows of only delimiters\n");
  EXPECT_THAT(Opened({"a,b\n,kg\nx,4\n"}).warnings(), HasSubstr("skipped the units"));
  EXPECT_THAT(Opened({"a,b\nx,4\ny,4\nTotal,8\n"}).warnings(), HasSubstr("left out the total"));
  EXPECT_EQ(Clean("x,y\na,b\n1,2\n", {.skip_lines = 1}), "a,b\n1,2\n");
}

TEST(Csv, TakesNoHeaderForATitle) {
  EXPECT_EQ(Clean("tags\na|b\nc|d\n"), "tags\na|b\nc|d\n");
  EXPECT_EQ(Clean("a,b\n\nx,y\nz,w\n"), "a,b\nx,y\nz,w\n");
  EXPECT_EQ(Clean(",a,b\nx,y,z\nu,v,w\n"), "column_1,a,b\nx,y,z\nu,v,w\n");
  EXPECT_EQ(Clean("#id,b\nx,y\n"), "#id,b\nx,y\n");
  EXPECT_THAT(Refusal("a,b\nx,y,z\nu,v,w\n"), HasSubstr("f1, line 2: found 3 fields"));
  EXPECT_THAT(Refusal("a,b\n\nx,y,z\n1,2\n"), HasSubstr("f1, line 3: found 3 fields"));
}

TEST(Csv, KeepsQuotedAndStrayQuotes) {
  const Opened opened({"a,b\n\"x\r\ny\",\"say \"\"hi\"\"\"\n5\" nail,\"\"\n\"Big\" Mike,\n"});
  const BatchPtr batch = opened.ReadAll(types::View::kWritten);
  EXPECT_THAT(TextsOf(*batch->column(0)), ElementsAre("x\r\ny", "5\" nail", "\"Big\" Mike"));
  EXPECT_THAT(TextsOf(*batch->column(1)), ElementsAre("say \"hi\"", "", "NULL"));
  EXPECT_EQ(opened.source().LineOf(1), 4);
}

TEST(Csv, NamesTheLineOfAFault) {
  EXPECT_THAT(Refusal("a,b\n\"1\n1\",2\n3\n"), HasSubstr("bad_input: f1, line 4: found 1 field "));
  EXPECT_THAT(Refusal("a,b\n1,2\n3,4,\n5,6\n"), HasSubstr("line 3: found 3 fields"));
  EXPECT_THAT(Refusal("a,b\n1,2\n3,\"x\n4,y\n"), HasSubstr("line 3: a quote is never closed"));
  EXPECT_THAT(Refusal("a,b\n1,\"x\n2,\"y\"\n"), HasSubstr("line 2: a quoted field is not closed"));
  EXPECT_THAT(Refusal("a,b\n1,é\n2,caf\xe9\n"),
              HasSubstr("line 3: the byte 0xE9 is not UTF-8; name"));
  EXPECT_THAT(Refusal("a;b|c\n1;2|3\n"),
              HasSubstr("semicolons or by '|'; say which with --delimiter"));
  EXPECT_THAT(Refusal("a,b\n" + std::string(30'000, ',') + "\n"), HasSubstr("limit: f1, line 2"));
  EXPECT_THAT(Refusal("a,b\n1,2\n3,4\n5,\"" + std::string(65 << 20, 'x')),
              HasSubstr("limit: f1, line 4: a record is longer than 64 MiB"));
}

TEST(Csv, UnitesFilesByName) {
  const Opened opened({"id,A,a\n1,x,y\n", "", "only\n", "b, ID\nz,2\n"});
  EXPECT_EQ(opened.As(Format::kCsv), "id,A,a,only,b\n1,x,y,,\n2,,,,z\n");
  EXPECT_EQ(opened.source().files().size(), 4);
  EXPECT_EQ(Clean("id,,id\n1,2,3\n"), "id,column_2,id_3\n1,2,3\n");
  EXPECT_EQ(Clean(""), "");
}

TEST(Csv, KeepsTheNullsOfALoneColumn) {
  const Opened opened({"id\n1\n\n\"\"\n2\n\n"});
  EXPECT_EQ(opened.Typed({"id"}), "int64: 1 NULL NULL 2");
  EXPECT_EQ(opened.As(Format::kCsv), "id\n1\n\"\"\n\"\"\n2\n");
  EXPECT_THAT(opened.warnings(), HasSubstr("2 blank lines"));
}

TEST(Csv, UnpacksAndRecodes) {
  const std::string gzip = Packed(arrow::Compression::GZIP, "a,b\n1,caf\xe9\n");
  const Opened opened({gzip + Packed(arrow::Compression::GZIP, "2,x\n"),
                       Packed(arrow::Compression::ZSTD, "a,b\n3,\x80\n")},
                      Format::kCsv, {.encoding = "windows-1252"});
  EXPECT_EQ(opened.As(Format::kCsv), "a,b\n1,café\n2,x\n3,€\n");
  EXPECT_THAT(Refusal(gzip.substr(0, gzip.size() - 9)), HasSubstr("bad_input: cannot read f1"));
  EXPECT_THAT(Refusal("a\nb\n\xe9\n", {.encoding = "ascii"}), HasSubstr("f1, line 3"));
  EXPECT_THAT(Refusal("a\n", {.encoding = "klingon"}), HasSubstr("usage: the encoding"));
}

TEST(Csv, CutsPartsOnlyBetweenRecords) {
  // Nearly every line break is inside quotes, and what follows it looks like a row.
  std::string note;
  for (int i = 0; i < 200; ++i) note += "7,inner\r\n";
  std::string csv = "id,note\r\n";
  constexpr int kRows = 7000;
  for (int i = 0; i < kRows; ++i) csv += Str("{},\"{}\"\r\n", i, note);
  const Opened opened({csv});
  ASSERT_GT(opened.source().parts().size(), 2);
  const BatchPtr batch = opened.ReadAll(types::View::kWritten);
  ASSERT_EQ(batch->num_rows(), kRows);
  for (int i = 0; i < kRows; ++i) {
    ASSERT_EQ(types::Strings(*batch->column(0))[i], std::to_string(i));
    ASSERT_EQ(types::Strings(*batch->column(1))[i], note);
  }
  EXPECT_EQ(opened.source().LineOf(kRows - 1), 2 + ((kRows - 1) * 201));
  EXPECT_THAT(Refusal(csv + "x\r\n"), HasSubstr(Str("line {}:", 2 + (kRows * 201))));
}

std::string RandomText(std::mt19937& random, std::string_view alphabet, std::size_t most) {
  std::string text(random() % (most + 1), ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST(Csv, ReadsBackWhatWasWritten) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    const int rows = static_cast<int>(random() % 20) + 1;
    arrow::FieldVector fields;
    std::vector<ArrayPtr> columns;
    for (int c = 0; c < 3; ++c) {
      types::StringsBuilder values;
      for (int i = 0; i < rows; ++i) {
        const std::string text = RandomText(random, "ab ,;|\t\"\\\r\n", 70);
        // A row of only NULLs and spaces is one of only delimiters.
        // A TSV row with just one value may be refused, since it can pass for rows with stray
        // quotes.
        c > 1 && random() % 5 == 0 ? values.AppendNull()
                                   : values.Append(c == 0 ? text + "k" : text);
      }
      fields.push_back(arrow::field(Str("c{}", c), arrow::utf8()));
      columns.push_back(values.Finish());
    }
    const auto batch = arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
    for (const Format format : {Format::kCsv, Format::kTsv, Format::kJsonl}) {
      const Opened opened({TextHeader(*batch->schema(), format) + TextRows(*batch, format)},
                          format);
      for (int c = 0; c < 3; ++c) {
        ASSERT_TRUE(opened.ReadAll(types::View::kWritten)->column(c)->Equals(columns[c]))
            << "seed " << seed;
      }
    }
  }
}

// One byte at a time: the records before the first fault, and whether there is one.
std::pair<std::vector<Texts>, bool> SplitSlowly(const std::string& text) {
  std::vector<Texts> records;
  const auto ends_field = [&](std::size_t at) {
    return at >= text.size() || std::string_view(",\r\n").find(text[at]) != std::string_view::npos;
  };
  Texts record;
  for (std::size_t at = 0; at < text.size() || !record.empty();) {
    const std::size_t begin = at;
    if (at < text.size() && text[at] == '"') {
      for (++at; at < text.size() && (text[at] != '"' || text[at + 1] == '"');) {
        at += text[at] == '"' ? 2 : 1;
      }
      if (at >= text.size()) return {records, true};
      const bool hides = text.find_first_of(",\r\n", begin) < at || text[at - 1] == '\\';
      if (hides && !ends_field(text.find_first_not_of(' ', at + 1))) return {records, true};
    }
    while (!ends_field(at)) ++at;
    record.push_back(text.substr(begin, at - begin));
    if (text[at] != ',') records.push_back(std::exchange(record, {}));
    at += text.compare(at, 2, "\r\n") == 0 ? 2 : 1;
  }
  return {records, false};
}

TEST(CsvSplitter, AgreesWithAPlainParserOnMutatedFiles) {
  std::string sample;
  for (int i = 0; i < 8; ++i) sample += "12,\"a,b\r\n\"\"c\"\"\",,plain text\r\n\"\",\"x\"\n";
  int faults = 0;
  constexpr int kRuns = 4000;
  for (unsigned seed = 0; seed < kRuns; ++seed) {
    std::mt19937 random(seed);
    std::string text = sample;
    for (unsigned i = random() % 4; i > 0; --i) {
      text.replace(random() % text.size(), random() % 3, RandomText(random, "\"\",\r\n x\\", 3));
    }
    text.insert(0, random() % 64, 'p');
    const auto [expected, faulty] = SplitSlowly(text);

    CsvSplitter splitter({});
    std::vector<Texts> records;
    for (std::size_t at = 0, size = (random() % 200) + 1; at < text.size() && !splitter.error();) {
      const std::string_view view = std::string_view(text).substr(at, size);
      const std::size_t taken = splitter.Split({view, 0, text.size(), at + size >= text.size()});
      for (const auto& record : splitter.records()) {
        Texts& fields = records.emplace_back();
        for (std::size_t i = 0; i < record.fields; ++i)
          fields.emplace_back(splitter.Field(record, i));
      }
      at += taken;
      if (taken == 0) size *= 2;
    }
    ASSERT_EQ(splitter.error().has_value(), faulty) << "seed " << seed;
    ASSERT_EQ(records, expected) << "seed " << seed;
    faults += faulty ? 1 : 0;
  }
  EXPECT_GT(faults, kRuns / 20);
  EXPECT_LT(faults, kRuns / 2);
}

TEST(Csv, ReadsEscapesAndCommentsAtAnyPlaceInABlock) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const char quote = seed % 2 == 0 ? '"' : '\'';
    std::string csv;
    Texts values;
    for (int row = 0; row < 12; ++row) {
      if (random() % 3 == 0) csv += "#" + RandomText(random, "a,\"'\\#", 90) + "\r\n";
      values.push_back("v" + RandomText(random, "aaaa,\"'\\#\n", 90));
      csv += Str("{},{}", row, quote);
      for (const char c : values.back()) csv += Str("{}{}", c == quote || c == '\\' ? "\\" : "", c);
      csv += Str("{}\n", quote);
    }
    const Opened opened({csv}, Format::kCsv,
                        {.no_header = true, .quote = quote, .escape = '\\', .comment = '#'});
    ASSERT_EQ(TextsOf(*opened.ReadAll(types::View::kWritten)->column(1)), values)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace lakekey::format::text_test
