// Delay loading for ELF. tools/defer.py marks the libraries and their symbols. At the start, each
// marked function is bound to a stub. A stub loads its library, applies the relocations that the
// dynamic linker could not, and jumps to the function.

#include "base/deferred_libraries.h"

#ifdef __x86_64__

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/lazy_library.h"

// Stub i calls lakekey_bind_stub(i), with the registers that can hold arguments saved.
asm(R"(
  .pushsection .text
  .balign 16
  .globl lakekey_stubs, lakekey_stubs_end
  .hidden lakekey_stubs, lakekey_stubs_end
lakekey_stubs:
  .set .Lstub, 0
  .rept 4096
  endbr64
  movl $.Lstub, %r11d
  jmp lakekey_stubs_end
  .balign 16
  .set .Lstub, .Lstub + 1
  .endr
lakekey_stubs_end:
  .cfi_startproc
  subq $200, %rsp
  .cfi_adjust_cfa_offset 200
  .set .Lsaved, 128
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  movq %\register, .Lsaved(%rsp)
  .set .Lsaved, .Lsaved + 8
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\number, 16 * \number(%rsp)
  .endr
  movl %r11d, %edi
  call lakekey_bind_stub
  movq %rax, %r11
  .set .Lsaved, 128
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  movq .Lsaved(%rsp), %\register
  .set .Lsaved, .Lsaved + 8
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movups 16 * \number(%rsp), %xmm\number
  .endr
  addq $200, %rsp
  .cfi_adjust_cfa_offset -200
  jmp *%r11
  .cfi_endproc
  .popsection
)");

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
extern "C" [[gnu::visibility("hidden")]] const char lakekey_stubs[], lakekey_stubs_end[];

namespace lakekey {
namespace {

constexpr Elf64_Sxword kDeferredTag = 0x6C6B0001;
constexpr std::size_t kStubBytes = 16;

struct DeferredLibrary {
  explicit DeferredLibrary(std::string_view file) : name(file) {}

  std::string_view name;  // A zero follows it.
  std::atomic<bool> is_bound = false;
};

/// The pages of a binary that the dynamic linker made read-only after relocating them.
struct RelroPages {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;

  bool operator==(const RelroPages&) const = default;
};

struct DeferredRelocation {
  DeferredLibrary* library;
  const char* symbol;
  bool is_function;
  std::uintptr_t* place;
  std::int64_t addend;
  RelroPages relro;
};

struct RelocationValue {
  const DeferredRelocation* relocation;
  std::uintptr_t address;
};

class DeferredLibraries {
 public:
  // Never destroyed, since a stub may be called while the process exits.
  static DeferredLibraries& Get() {
    static auto* const kInstance = new DeferredLibraries();
    return *kInstance;
  }

  void BindStubs() {
    const auto first = reinterpret_cast<std::uintptr_t>(lakekey_stubs);
    const auto end = reinterpret_cast<std::uintptr_t>(lakekey_stubs_end);
    if (relocations_.size() > (end - first) / kStubBytes) return Load("");
    std::vector<RelocationValue> values;
    for (std::size_t i = 0; i < relocations_.size(); ++i) {
      if (relocations_[i].is_function) values.push_back({&relocations_[i], first + i * kStubBytes});
    }
    Apply(values);
  }

  // No lock is held while a library loads, since its initialisers may call a stub. Threads that
  // race write the same addresses.
  void Load(std::string_view prefix) {
    std::vector<DeferredLibrary*> loaded;
    std::vector<RelocationValue> values;
    for (DeferredLibrary& library : libraries_) {
      if (library.is_bound || !library.name.starts_with(prefix)) continue;
      for (const DeferredRelocation& relocation : relocations_) {
        if (relocation.library != &library) continue;
        void* address = FindFunction(library.name.data(), relocation.symbol);
        values.push_back({&relocation, reinterpret_cast<std::uintptr_t>(address)});
      }
      loaded.push_back(&library);
    }
    if (loaded.empty()) return;
    std::ranges::sort(values, {}, &RelocationValue::relocation);
    Apply(values);
    for (DeferredLibrary* library : loaded) library->is_bound = true;
  }

  std::uintptr_t BindStub(std::size_t number) {
    const DeferredRelocation& relocation = relocations_[number];
    // The libraries of one SDK load together, since its caller may go on to use any of them.
    const std::string_view name = relocation.library->name;
    Load(name.substr(0, name.find_first_of("-_.")));
    return std::atomic_ref(*relocation.place).load();
  }

 private:
  DeferredLibraries() {
    dl_iterate_phdr(
        [](dl_phdr_info* binary, std::size_t /*size*/, void* self) {
          static_cast<DeferredLibraries*>(self)->Add(*binary);
          return 0;
        },
        this);
  }

  DeferredLibrary* Library(std::string_view name) {
    const auto known = std::ranges::find(libraries_, name, &DeferredLibrary::name);
    return known != libraries_.end() ? &*known : &libraries_.emplace_back(name);
  }

  void Add(const dl_phdr_info& binary) {
    const std::uintptr_t page = sysconf(_SC_PAGESIZE);
    std::vector<Elf64_Dyn> entries;
    RelroPages relro;
    for (const Elf64_Phdr& segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
      const std::uintptr_t start = binary.dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO) {
        relro = {start / page * page, (start + segment.p_memsz) / page * page};
      } else if (segment.p_type == PT_DYNAMIC) {
        for (auto* entry = reinterpret_cast<Elf64_Dyn*>(start); entry->d_tag != DT_NULL; ++entry) {
          entries.push_back(*entry);
        }
      }
    }
    const auto value = [&](Elf64_Sxword tag) -> std::uintptr_t {
      const auto entry = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
      return entry == entries.end() ? 0 : entry->d_un.d_val;
    };
    // glibc adds the load address to these entries, unless their segment is read-only.
    const auto address = [&](Elf64_Sxword tag) {
      return value(tag) < binary.dlpi_addr ? binary.dlpi_addr + value(tag) : value(tag);
    };
    if (value(kDeferredTag) == 0) return;
    const auto* strings = reinterpret_cast<const char*>(address(DT_STRTAB));
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB));
    std::vector<DeferredLibrary*> libraries;
    for (const Elf64_Dyn& entry : entries) {
      if (entry.d_tag == kDeferredTag) libraries.push_back(Library(strings + entry.d_un.d_val));
    }
    const auto table = [&](Elf64_Sxword start, Elf64_Sxword size) {
      return std::span(reinterpret_cast<const Elf64_Rela*>(address(start)),
                       value(size) / sizeof(Elf64_Rela));
    };
    for (const auto entries_of_table :
         {table(DT_RELA, DT_RELASZ).subspan(value(DT_RELACOUNT)), table(DT_JMPREL, DT_PLTRELSZ)}) {
      for (const Elf64_Rela& entry : entries_of_table) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(entry.r_info)];
        if (symbol.st_shndx != SHN_UNDEF || symbol.st_size == 0) continue;
        relocations_.push_back(
            {.library = libraries.at(symbol.st_size - 1),
             .symbol = strings + symbol.st_name,
             .is_function = ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT,
             .place = reinterpret_cast<std::uintptr_t*>(binary.dlpi_addr + entry.r_offset),
             .addend = entry.r_addend,
             .relro = relro});
      }
    }
  }

  static void Protect(RelroPages pages, int access) {
    if (pages.start == pages.end) return;
    if (mprotect(reinterpret_cast<void*>(pages.start), pages.end - pages.start, access) == 0)
      return;
    throw Error(ErrorKind::kIo, Str("cannot bind a library: {}", std::strerror(errno)),
                "allow the process to call mprotect");
  }

  /// The values of one binary must be neighbours.
  void Apply(const std::vector<RelocationValue>& values) {
    const std::scoped_lock lock(mutex_);
    RelroPages writable;
    for (const auto& [relocation, address] : values) {
      if (relocation->relro != writable) {
        Protect(writable, PROT_READ);
        writable = relocation->relro;
        Protect(writable, PROT_READ | PROT_WRITE);
      }
      std::atomic_ref(*relocation->place).store(address + relocation->addend);
    }
    Protect(writable, PROT_READ);
  }

  std::deque<DeferredLibrary> libraries_;
  std::vector<DeferredRelocation> relocations_;
  std::mutex mutex_;
};

// This runs before the initialisers of our variables, which may call a library.
[[gnu::constructor(101)]] void BindStubsAtStart() { DeferredLibraries::Get().BindStubs(); }

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used]] std::uintptr_t lakekey_bind_stub(
    std::size_t number) {
  return DeferredLibraries::Get().BindStub(number);
}
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)

void LoadDeferred(std::string_view prefix) { DeferredLibraries::Get().Load(prefix); }

}  // namespace lakekey

#else

// On other processors the build defers nothing.
void lakekey::LoadDeferred(std::string_view /*prefix*/) {}

#endif
