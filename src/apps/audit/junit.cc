#include <functional>

#include "apps/audit/wording.h"
#include "base/error.h"
#include "base/text.h"
#include "lakekey/audit.h"

namespace lakekey {
namespace audit {
namespace {

class Suite {
 public:
  explicit Suite(const AuditReport& report) : report_(report) {}

  // A guess cannot fail a build, so what it found is only the test's output.
  void Add(const std::string& table, const std::string& name,
           const std::function<bool(const AuditFinding&)>& is_about) {
    const AuditFinding* fault = nullptr;
    std::string text;
    for (const AuditFinding& finding : report_.findings) {
      if (finding.table != table || !is_about(finding)) continue;
      if (fault == nullptr && (finding.violation || finding.kind == "unreadable")) fault = &finding;
      text += Str("{}. {}\n{}\n{}\n", Escaped(finding.title), Escaped(finding.detail),
                  Escaped(finding.remedy), Escaped(finding.command));
    }
    ++tests_;
    cases_ += Str(R"(<testcase classname="{}" name="{}">)", Escaped(table), Escaped(name));
    if (fault != nullptr) {
      ++(fault->violation ? failures_ : errors_);
      cases_ +=
          Str(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", fault->violation ? "failure" : "error",
              fault->kind, Escaped(fault->title), text);
    } else if (!text.empty()) {
      cases_ += Str("<system-out>{}</system-out>", text);
    }
    cases_ += "</testcase>\n";
  }

  std::string Finish() const {
    return Str(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
<testsuite name="lakekey audit {1}" {0}>
{2}</testsuite>
</testsuites>
)",
               Str(R"(tests="{}" failures="{}" errors="{}")", tests_, failures_, errors_),
               Escaped(report_.lake), cases_);
  }

 private:
  const AuditReport& report_;
  std::string cases_;
  int tests_ = 0;
  int failures_ = 0;
  int errors_ = 0;
};

}  // namespace
}  // namespace audit

std::string ToJunit(const AuditReport& report) {
  audit::Suite suite(report);
  for (const AuditTable& table : report.tables) {
    suite.Add(table.name, "can be read", [](const AuditFinding& finding) {
      return !finding.relation && finding.kind == "unreadable";
    });
    for (const AuditKey* key : audit::KeysOf(table)) {
      suite.Add(table.name,
                key->columns.empty() ? "identical rows"
                                     : Str("{} key ({})", key->declared ? "declared" : "guessed",
                                           Join(key->columns)),
                [&](const AuditFinding& finding) {
                  return !finding.relation && finding.kind != "unreadable" &&
                         finding.columns == key->columns;
                });
    }
  }
  for (std::int64_t i = 0; i < std::ssize(report.relations); ++i) {
    const AuditRelation& relation = report.relations[i];
    suite.Add(relation.child.table,
              Str("{} reference ({}) to {}", relation.declared ? "declared" : "guessed",
                  Join(relation.child.columns), audit::DescribeSide(relation.parent)),
              [&](const AuditFinding& finding) { return finding.relation == i; });
  }
  return suite.Finish();
}

}  // namespace lakekey
