#include "sql/postgres/time/abbreviations.h"

#include <array>
#include <map>
#include <utility>

#include "sql/postgres/time/cursor.h"

namespace lakekey::sql::postgres::times {
namespace {

// By minutes east of Greenwich. A star marks daylight-saving time.
constexpr auto kFixedAbbreviations = std::to_array<std::pair<int, std::string_view>>({
    {-600, "HST TAHT"},
    {-570, "MART"},
    {-540, "AKST GAMT"},
    {-480, "AKDT* PST"},
    {-420, "MST PDT*"},
    {-360, "CST GALT MDT*"},
    {-300, "ACT CDT* COT EST PET"},
    {-240, "AMT AST BOT EDT*"},
    {-210, "NFT NST"},
    {-180, "ADT* BRA BRT CLST* GFT PMST PYST* UYT WGT"},
    {-150, "NDT*"},
    {-120, "BRST* FNT PMDT* UYST* WGST*"},
    {-60, "AZOT EGT FNST*"},
    {0, "AZOST* EGST* GMT UCT UT UTC WET Z ZULU"},
    {60, "BST* CET MET MEZ WAT WETDST*"},
    {120, "BDST* CEST* CETDST* EET IST MEST* MESZ* METDST* SAST"},
    {180, "EAT EEST* EETDST* FET IDT*"},
    {210, "IRT"},
    {240, "MSD* MUT RET SCT"},
    {270, "AFT"},
    {300, "MUST* MVT PKT TFT TJT UZT"},
    {345, "NPT"},
    {360, "ALMT BDT BTT KGST* PKST* UZST* XJT YEKST*"},
    {390, "MMT"},
    {420, "ALMST* CXT ICT WAST"},
    {480, "AWST BNT BORT CCT HKT MYT PHT WADT*"},
    {525, "ACWST"},
    {540, "AWSST* JAYT JST KST PWT ULAST* WDT*"},
    {570, "ACST CAST"},
    {600, "AEST CHUT DDUT KDT* LIGT MPT PGT TRUT YAPT"},
    {630, "ACDT* ACSST* CADT* LHST SADT*"},
    {660, "AEDT* AESST* PONT VUT"},
    {720, "FJT GILT MHT NZST NZT TVT WAKT WFT"},
    {765, "CHAST"},
    {780, "FJST* NZDT* TOT"},
    {825, "CHADT*"},
});

constexpr auto kZoneAbbreviations = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"America/Argentina/Buenos_Aires", "ARST ART"},
     {"America/Asuncion", "PYT"},
     {"America/Caracas", "VET"},
     {"America/Guyana", "GYT"},
     {"America/Santiago", "CLT"},
     {"Antarctica/Davis", "DAVT"},
     {"Antarctica/Mawson", "MAWT"},
     {"Asia/Anadyr", "ANAST ANAT"},
     {"Asia/Ashgabat", "TMT"},
     {"Asia/Baku", "AZST AZT"},
     {"Asia/Bishkek", "KGT"},
     {"Asia/Colombo", "LKT"},
     {"Asia/Irkutsk", "IRKST IRKT"},
     {"Asia/Kamchatka", "PETST PETT"},
     {"Asia/Krasnoyarsk", "KRAST KRAT"},
     {"Asia/Magadan", "MAGST MAGT"},
     {"Asia/Novosibirsk", "NOVST NOVT"},
     {"Asia/Omsk", "OMSST OMST"},
     {"Asia/Singapore", "SGT"},
     {"Asia/Tbilisi", "GEST GET"},
     {"Asia/Ulaanbaatar", "ULAT"},
     {"Asia/Vladivostok", "VLAST VLAT"},
     {"Asia/Yakutsk", "YAKST YAKT"},
     {"Asia/Yekaterinburg", "YEKT"},
     {"Asia/Yerevan", "AMST"},
     {"Atlantic/Stanley", "FKST FKT"},
     {"Australia/Lord_Howe", "LHDT"},
     {"Europe/Moscow", "MSK"},
     {"Europe/Volgograd", "VOLT"},
     {"Indian/Chagos", "IOT"},
     {"Pacific/Easter", "EASST EAST"},
     {"Pacific/Fakaofo", "TKT"},
     {"Pacific/Kiritimati", "LINT"},
     {"Pacific/Kosrae", "KOST"},
     {"Pacific/Niue", "NUT"},
     {"Pacific/Rarotonga", "CKT"}});

struct Abbreviation {
  int minutes = 0;
  bool is_dst = false;
  std::string_view zone;
};

const std::map<std::string_view, Abbreviation>& DefaultAbbreviations() {
  static const auto kAll = [] {
    std::map<std::string_view, Abbreviation> all;
    const auto add = [&](Cursor names, Abbreviation meaning) {
      do {
        const std::string_view name = names.TakeWhile(IsAlpha);
        meaning.is_dst = names.Take('*');
        all[name] = meaning;
      } while (names.Take(' '));
    };
    for (const auto& [minutes, names] : kFixedAbbreviations) add({names}, {.minutes = minutes});
    for (const auto& [zone, names] : kZoneAbbreviations) add({names}, {.zone = zone});
    return all;
  }();
  return kAll;
}

// The offset that an abbreviation last had by then, or else the first that it had.
std::optional<int> AbbreviatedOffset(const ZoneSpec& spec, std::int64_t seconds) {
  if (spec.abbreviation.empty()) return std::nullopt;
  const Zone::Period& now = spec.zone->PeriodAt(seconds);
  if (now.abbreviation == spec.abbreviation) return now.offset;
  std::optional<int> offset;
  for (const Zone::Period& period : spec.zone->periods()) {
    if (offset && period.begin > seconds) break;
    if (period.abbreviation == spec.abbreviation) offset = period.offset;
  }
  return offset;
}

}  // namespace

int ZoneSpec::OffsetAt(Micros instant) const {
  if (zone == nullptr) return offset;
  return AbbreviatedOffset(*this, FloorDivide(instant, kOneSecond))
      .value_or(zone->OffsetAt(instant));
}

int ZoneSpec::OffsetOf(const WallClock& clock) const {
  if (zone == nullptr) return offset;
  const int usual = zone->OffsetOf(clock);
  return AbbreviatedOffset(*this, clock.seconds() - usual).value_or(usual);
}

std::optional<ZoneSpec> FindAbbreviation(std::string_view name, const Zone& session) {
  std::string upper = Uppercase(name);
  const Zone::Period* first = nullptr;
  for (const Zone::Period& period : session.kinds()) {
    if (period.abbreviation != upper) continue;
    if (first != nullptr) return ZoneSpec{.zone = &session, .abbreviation = std::move(upper)};
    first = &period;
  }
  if (first != nullptr) return ZoneSpec{.offset = first->offset, .is_dst = first->is_dst};
  const auto found = DefaultAbbreviations().find(upper);
  if (found == DefaultAbbreviations().end()) return std::nullopt;
  const auto& [minutes, is_dst, zone] = found->second;
  if (zone.empty()) return ZoneSpec{.offset = 60 * minutes, .is_dst = is_dst};
  return ZoneSpec{.zone = &Zone::Get(zone), .abbreviation = std::move(upper)};
}

const ZoneSpec& ResolveZone(std::string_view name, const Zone& session) {
  thread_local struct {
    std::string name;
    const Zone* session = nullptr;
    ZoneSpec spec;
  } last;
  if (last.session != &session || last.name != name) {
    auto spec = FindAbbreviation(name, session);
    if (!spec) spec = ZoneSpec{.zone = &Zone::Get(name)};
    last = {std::string(name), &session, std::move(*spec)};
  }
  return last.spec;
}

}  // namespace lakekey::sql::postgres::times
