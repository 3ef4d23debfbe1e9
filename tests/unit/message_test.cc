#include <gtest/gtest.h>

#include "base/error.h"
#include "lakekey/rule.h"

namespace lakekey {
namespace {

TEST(Message, KeepsWordsAsDataAndQuotesThemForAShell) {
  const Message hint = Msg("so {}", Msg("`lakekey key drop {} --key {} --force`!", "-t", "it's"));
  EXPECT_EQ(hint.text(), R"(so lakekey key drop ./-t --key 'it'\''s' --force!)");
  ASSERT_EQ(hint.mentions().size(), 4);
  EXPECT_EQ(hint.mentions()[0].name, "key drop");
  EXPECT_EQ(hint.mentions()[1].value, "-t");
  EXPECT_EQ(hint.Find("--key")->value, "it's");
  const Mention& force = *hint.Find("--force");
  EXPECT_EQ(force.value, std::nullopt);
  EXPECT_EQ(hint.text().substr(force.begin, force.end - force.begin), "--force");
}

TEST(Message, NeverSearchesAnArgument) {
  const Message message = Msg("{} {{{}}}", "`--key` {}", 7);
  EXPECT_EQ(message.text(), "`--key` {} {7}");
  EXPECT_TRUE(message.mentions().empty());
}

TEST(RuleText, StaysAsItWasWritten) {
  const RuleText text{.prefer = "src = crm, 'a,b'", .order_by = "a DESC,  b nulls first"};
  Rule rule = Rule::Parse(text);
  EXPECT_EQ(rule.prefer.value_or(Preference()).values, (std::vector<std::string>{"crm", "a,b"}));
  EXPECT_EQ(rule.order, (std::vector<OrderTerm>{{"a", true}, {"b", false, true}}));
  EXPECT_EQ(rule.Text(), text);

  rule.prefer = Preference{"origin", {"crm", "a,b"}};
  rule.order[0].expression = "c";
  EXPECT_EQ(rule.Text(), (RuleText{"origin = crm, 'a,b'", "", "c DESC,b nulls first"}));
  rule.order = {{"b", true}};
  EXPECT_EQ(rule.Text().order_by, "b desc");
}

TEST(RuleText, OfATypedRuleReadsBack) {
  EXPECT_EQ(Rule::Latest({"a", "b,c", "d desc"}).Text().latest, R"(a,"b,c","d desc")");
  const Rule rule{Preference{"src", {"it's"}}, {{"a"}, {"f(b, c)", true, true}}, Ties::kFirst};
  EXPECT_EQ(rule.Text(), (RuleText{"src='it''s'", "", "a,f(b, c) desc nulls first", "first"}));
  EXPECT_EQ(Rule::Parse(rule.Text()).order, rule.order);
}

}  // namespace
}  // namespace lakekey
