// The C++ client, against servers in this process on loopback.
#include "opserve/client.h"

#include <dlfcn.h>
#include <netdb.h>

#include "client/cpp/endpoints.h"
#include "server/grpc/grpc_server.h"
#include "tests/support/echo_service.h"
#include "tests/support/status_matchers.h"

namespace {

// What the name "opserve.test" stands for. With none, its lookup fails for now.
std::vector<const char*> listed_ips;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int getaddrinfo(const char* name, const char* port, const addrinfo* hints,
                           addrinfo** found) {
  const auto look_up = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  if (name != nullptr && name == std::string_view("unknown.test")) return EAI_NONAME;
  if (name == nullptr || name != std::string_view("opserve.test"))
    return look_up(name, port, hints, found);
  for (const char* const ip : listed_ips) {
    if (const int error = look_up(ip, port, hints, found)) return error;
    found = &(*found)->ai_next;
  }
  return listed_ips.empty() ? EAI_AGAIN : 0;
}

namespace opserve::testing {
namespace {

using Code = absl::StatusCode;

class Replica : public EchoService {
 public:
  explicit Replica(uint16_t port = 0, const std::string& ip = "127.0.0.1")
      : EchoService({.max_message_bytes = size_t{5} << 20}) {
    server_ = Must(GrpcServer::Start({.addresses = {{ip, port, ""}}}, host));
  }
  ~Replica() override {
    server_->SendClientsAway();
    EXPECT_TRUE(server_->Stop(std::chrono::minutes(1)));
    EXPECT_EQ(MemoryInUse(), 0);
  }

  std::string address() const { return server_->addresses()[0].ToString(); }
  uint16_t port() const { return server_->addresses()[0].port; }

 private:
  std::unique_ptr<GrpcServer> server_;
};

TEST(Client, SendsLargeInputsInChunksAndReportsProgress) {
  const Replica replica;
  const Client client = Must(Client::Connect(replica.address()));
  for (const int32_t count :
       {0, 5, 1 << 20, (3 << 20) + 1}) {  // The last is above the message limit.
    const OpCall call = EchoCall(count);
    Progress last;
    EXPECT_TRUE(IsEchoOf(call, client.Run(call, {.on_progress = [&](const Progress& progress) {
                                            last = progress;
                                          }})));
    EXPECT_THAT((std::array{last.bytes_sent, last.bytes_to_send, last.bytes_received,
                            last.bytes_to_receive}),
                ::testing::Each(count * 4));
  }
}

TEST(Client, AWriteFollowsWhatANameStandsFor) {
  const Replica first(0, "127.0.0.2");
  Replica added(first.port(), "127.0.0.3");
  listed_ips = {"127.0.0.2"};
  const auto writer = Must(Must(Client::Connect(Cat("opserve.test:", first.port()))).Pin());
  Tensor tensor = I32({1}, {7});
  tensor.name = "t";
  for (const std::vector<const char*>& ips : {std::vector{"127.0.0.2", "127.0.0.3"}, {}}) {
    listed_ips = ips;
    ASSERT_TRUE(added.service.residents().Put({tensor}, std::nullopt).ok());
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));  // Until it looks again.
    ASSERT_TRUE(writer.Put(tensor).ok());
    EXPECT_TRUE(added.service.residents().List().empty());
  }
  EXPECT_TRUE(writer.Get("t").ok());
  listed_ips = {"127.0.0.3"};
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  EXPECT_THAT(writer.Get("t"), FailsWith(Code::kUnavailable, "has left its name"));
  EXPECT_TRUE(writer.Delete("t").ok());
}

TEST(Client, AReplicaThatWasMissingFromItsNameCatchesUp) {
  const Replica first(0, "127.0.0.2");
  const Replica second(first.port(), "127.0.0.3");
  const Client client = Must(Client::Connect(Cat("opserve.test:", first.port())));
  Tensor tensor = I32({1}, {7});
  tensor.name = "t";
  for (const char* const ip : {"127.0.0.2", "127.0.0.3"}) {
    listed_ips = {ip};
    ASSERT_TRUE(Must(client.Pin()).Put(tensor).ok());
  }
  listed_ips = {"127.0.0.2", "127.0.0.3"};
  const auto reader = Must(client.Pin());
  EXPECT_THAT(reader.Get("t"), FailsWith(Code::kFailedPrecondition, "no resident tensor"));
  EXPECT_TRUE(reader.Delete("t").ok());
}

TEST(Client, KeepsANameThatOnlyAProxyMayKnow) {
  const std::vector<Address> addresses = {{"unknown.test", 1, ""}};
  const Endpoints first = EndpointsOf(addresses);
  EXPECT_EQ(first.size(), 1);
  EXPECT_EQ(LookUpAgain(addresses, first).get().empty(), !HasProxy());
  setenv("grpc_proxy", "http://127.0.0.1:1", 1);
  EXPECT_EQ(LookUpAgain(addresses, first).get(), first);
  unsetenv("grpc_proxy");
}

TEST(Client, KnowsAnyNameForLoopback) {
  listed_ips = {"127.0.1.1", "::1"};
  EXPECT_TRUE(ResolvesToThisMachine({"opserve.test", 1, ""}));
  listed_ips = {"127.0.1.1", "192.0.2.1"};
  EXPECT_FALSE(ResolvesToThisMachine({"opserve.test", 1, ""}));
  listed_ips = {};
  EXPECT_FALSE(ResolvesToThisMachine({"opserve.test", 1, ""}));
}

TEST(Client, StopsSendingWhatWasRefused) {
  const Replica replica;
  Progress last;
  const auto result = Must(Client::Connect(replica.address()))
                          .Run({"Probe", {Zeros(DType::kInt8, {400 << 20})}},
                               {.on_progress = [&](const Progress& progress) { last = progress; }});
  EXPECT_THAT(result, FailsWith(Code::kResourceExhausted, "above the memory limit"));
  EXPECT_LT(last.bytes_sent, last.bytes_to_send);
}

TEST(Client, RunManyKeepsOrderAndSeparatesFailures) {
  const Replica replica;
  const Client client = Must(Client::Connect(replica.address()));
  std::vector<OpCall> calls(3000);
  for (int32_t i = 0; i < 3000; ++i) calls[i] = EchoCall(i % 1000 == 1 ? 1500000 : i % 7, i);
  calls[1234].op_type = "Nope";
  const std::vector<absl::StatusOr<OpResult>> results = client.RunMany(calls);
  for (size_t i = 0; i < calls.size(); ++i)
    ASSERT_EQ(IsEchoOf(calls[i], results.at(i)), i != 1234) << i;
  EXPECT_THAT(results[1234], FailsWith(Code::kNotFound, "Nope"));
  EXPECT_TRUE(client.RunMany({}).empty());
}

TEST(Client, ACallOfTheWrongLengthOrTooLargeForMemoryFailsAlone) {
  const Replica replica;
  std::vector<OpCall> calls = {EchoCall(3 << 19), EchoCall(3 << 19), EchoCall(4)};
  calls[0].inputs[0].shape = {1 << 20};
  const auto results =
      Must(Client::Connect(replica.address(), {.memory_limit = 1 << 20})).RunMany(calls);
  EXPECT_THAT(results[0], IsInvalid("takes 4194304 bytes, but the data has 6291456"));
  EXPECT_THAT(results[1], FailsWith(Code::kResourceExhausted, "memory limit of 1 MiB"));
  EXPECT_TRUE(IsEchoOf(calls[2], results[2]));
}

TEST(Client, ATimeoutStopsTheKernelAndABrokenKernelIsNotRetried) {
  const Replica replica;
  const Client client = Must(Client::Connect(replica.address()));
  EXPECT_THAT(client.Run({"Probe", {Zeros(DType::kDouble, {})}}),
              FailsWith(Code::kInternal, "broken"));
  EXPECT_EQ(replica.calls_recorded, 1);
  EXPECT_EQ(client.Run(EndlessCall(), {.timeout = std::chrono::milliseconds(50)}).status().code(),
            Code::kDeadlineExceeded);
}

TEST(Client, TakesTurnsAndAvoidsADrainingReplica) {
  Replica first;
  Replica second;
  const Client client =
      Must(Client::Connect(first.address() + ", " + second.address(), {.retries = 0}));
  const OpCall call = EchoCall(2);
  for (int i = 0; i < 6; ++i) EXPECT_THAT(client.Run(call), IsOk());
  EXPECT_EQ(first.calls_recorded, 3);
  first.host.phase = RpcHost::Phase::kDraining;
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(IsEchoOf(call, client.Run(call)));
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(IsEchoOf(call, client.RunMany({&call, 1})[0]));
  EXPECT_THAT(client.CheckHealth(), IsOk());
  second.host.phase = RpcHost::Phase::kDraining;
  EXPECT_THAT(client.Run(call), FailsWith(Code::kUnavailable, "shutting down"));
  EXPECT_THAT(client.CheckHealth(), FailsWith(Code::kUnavailable, "NOT_SERVING"));
}

TEST(Client, RetriesUntilTheServerIsBack) {
  std::optional<Replica> replica(std::in_place);
  const std::string address = replica->address();
  const uint16_t port = replica->port();
  replica.reset();
  EXPECT_THAT(Must(Client::Connect(address, {.retries = 1})).ListOps(),
              FailsWith(Code::kUnavailable, "cannot reach " + address));
  const std::jthread restart([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    replica.emplace(port);
  });
  EXPECT_TRUE(
      IsEchoOf(EchoCall(2), Must(Client::Connect(address, {.retries = 30})).Run(EchoCall(2))));
}

TEST(Client, RefusesBadSettings) {
  EXPECT_THAT(Client::Connect("127.0.0.1:1,"), IsInvalid("is not an address"));
  EXPECT_THAT(Client::Connect("127.0.0.1:1", {.token = "a\nb"}), IsInvalid("printable ASCII"));
  EXPECT_THAT(Client::Connect("127.0.0.1:1", {.tls = ClientTls{.key_pem = "k"}}),
              IsInvalid("together"));
}

}  // namespace
}  // namespace opserve::testing
