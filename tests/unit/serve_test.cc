#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/protocol.h"
#include "apps/server/pgwire/socket.h"
#include "sql/postgres/translate.h"

namespace lakekey::serve {
namespace {

using namespace std::string_literals;

// A client that has sent all that it will.
class Recording final : public Channel {
 public:
  explicit Recording(std::string sent) : sent_(std::move(sent)) {}

  void Write(std::string_view bytes) override { written += bytes; }

  std::string written;

 private:
  std::size_t Read(char* out, std::size_t most) override {
    if (sent_.empty()) throw Disconnected();
    const std::size_t count = sent_.copy(out, most);
    sent_.erase(0, count);
    return count;
  }

  std::string sent_;
};

std::string Framed(const std::vector<Message>& messages) {
  Recording client("");
  for (const Message& message : messages) client.Send(message);
  client.Flush();
  return client.written;
}

void Mangle(std::string& bytes, std::mt19937& random) {
  const std::size_t at = random() % (bytes.size() + 1);
  const std::string odd = "\0\1\x7f\xff'\"$(){}:;~"s + static_cast<char>(random());
  const std::size_t removed = random() % 8 == 0 ? random() % 16 : random() % 2;
  bytes.replace(at, removed, random() % 2, odd[random() % odd.size()]);
}

class ServeTest : public testing::Test {
 protected:
  // The server's messages, each of which must be whole.
  std::vector<Message> Replies(const std::string& sent) {
    Recording client(sent);
    Settings settings({}, std::chrono::minutes(1));
    Transaction transaction(settings);
    Queries queries(backend_, {}, settings, transaction, watchdog_);
    try {
      RunProtocol(client, settings, transaction, watchdog_, queries);
    } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch)
    } catch (const PgError& failure) {
      EXPECT_THAT(failure.code(), testing::AnyOf("08P01"s, "54000"s));
    }
    client.Flush();
    std::vector<Message> replies;
    for (MessageReader fields(client.written); !fields.rest().empty();) {
      const char type = fields.Bytes(1)[0];
      replies.push_back({type, std::string(fields.Bytes(fields.Int<std::int32_t>() - 4))});
    }
    return replies;
  }

  // With the settings that are reported left out.
  std::string TypesOfReplies(const std::vector<Message>& sent) {
    std::string types;
    for (const Message& reply : Replies(Framed(sent))) types += reply.type;
    std::erase(types, 'S');
    return types;
  }

  static std::vector<Message> Sample() {
    return {Message{'Q'}.Text("BEGIN; SET LOCAL search_path TO a, 'b'; SAVEPOINT s"),
            Message{'P'}.Text("q").Text("VALUES ($1, $2), (3, 'b')").Int16(1).Int32(23),
            Message{'D', "S"}.Text("q"),
            Message{'B'}
                .Text("c")
                .Text("q")
                .Int16(2)
                .Int16(1)
                .Int16(0)
                .Int16(2)
                .Int32(4)
                .Int32(7)
                .Int32(-1)
                .Int16(1)
                .Int16(1),
            Message{'D', "P"}.Text("c"),
            Message{'E'}.Text("c").Int32(1),
            Message{'H'},
            Message{'S'},
            Message{'Q'}.Text("FETCH FORWARD 5 FROM c; ROLLBACK TO s; SHOW TIME ZONE; COMMIT"),
            Message{'C', "S"}.Text("q"),
            Message{'S'}};
  }

 private:
  ServeOptions options_ = {.lake = {.path = testing::TempDir(), .confined = true}};
  QueryWatchdog watchdog_{{1LL << 40, [] { return false; }, [](const PgError&) { std::abort(); }}};
  Backend backend_{options_, {.threads = 1}};
};

TEST_F(ServeTest, AnswersAnExtendedQueryInPages) {
  EXPECT_EQ(TypesOfReplies(Sample()), "ZCCCZ1tT2TDsZTDCCTDCCZ3Z");
}

TEST_F(ServeTest, SurvivesMangledMessages) {
  std::mt19937 random(11);
  int errors = 0;
  for (int round = 0; round < 600; ++round) {
    std::vector<Message> messages = Sample();
    Mangle(messages[random() % messages.size()].body, random);
    if (round % 4 == 0) std::swap(messages[random() % messages.size()], messages[random() % 4]);
    std::string bytes = Framed(messages);
    if (round % 8 == 1) Mangle(bytes, random);
    for (const Message& reply : Replies(bytes)) {
      if (reply.type != 'E') continue;
      ++errors;
      EXPECT_THAT(reply.body, testing::Not(testing::HasSubstr("XX000"))) << "round " << round;
    }
  }
  EXPECT_GT(errors, 300);
}

// Whatever a client sends for a value, it is one value in the query, or is refused.
TEST(ServeParameters, MangledValuesStayValues) {
  std::mt19937 random(12);
  const std::vector<std::string> seeds = {
      "",
      "1",
      "{1,\"a\\\"b\",NULL}",
      "\\x27",
      "1e-9 BC",
      "\0\1\0\0\0\0\0\1\0\1"s,
      std::string(4, '\x7f'),
      std::string(8, '\x80'),
      std::string(16, '\x80'),
      Message().Int32(1).Int32(0).Int32(23).Int32(1).Int32(1).Int32(4).Int32(7).body};
  int accepted = 0;
  for (int round = 0; round < 10'000; ++round) {
    const auto& type = sql::postgres::AllTypes()[random() % sql::postgres::AllTypes().size()];
    std::string value = seeds[random() % seeds.size()];
    Mangle(value, random);
    try {
      const sql::postgres::Type given =
          ParameterType(random() % 4 == 0 ? type.array_oid : type.oid);
      const std::string text = ParameterText(given, value, random() % 2 == 0);
      const std::string sql =
          sql::postgres::Translate("SELECT $1 AS v, 'marker' AS m", {.parameters = {{given, text}}})
              .sql;
      const Tokens tokens = sql::Tokenize(sql, Dialect::kDuckDb);
      ASSERT_EQ(sql::SplitStatements(tokens).size(), 1) << sql;
      ASSERT_EQ(std::ranges::count(tokens, "marker", &Token::value), 1) << sql;
      ++accepted;
    } catch (const PgError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  EXPECT_GT(accepted, 500);
}

TEST(PeerUser, IsKnownOnlyWhileThePeerHoldsItsSocket) {
  const Listener listener(ServeOptions{.port = 0});
  const sockaddr_in address = {.sin_family = AF_INET,
                               .sin_port = htons(static_cast<std::uint16_t>(listener.port())),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  ASSERT_EQ(connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  pollfd waiting = {.fd = listener.fd(), .events = POLLIN};
  ASSERT_EQ(poll(&waiting, 1, -1), 1);
  const storage::Descriptor accepted(accept(listener.fd(), nullptr, nullptr), "a connection");
  EXPECT_EQ(PeerUser(accepted.fd()), geteuid());
  close(client);
  EXPECT_EQ(PeerUser(accepted.fd()), std::nullopt);
  EXPECT_EQ(PeerUser(listener.fd()), std::nullopt);
}

}  // namespace
}  // namespace lakekey::serve
