// Many calls from four threads give one thread's answers, in flat memory: stress RUNTIME CALLS
#include <thread>

#include "cases.h"

namespace {

constexpr int kThreads = 4;
constexpr double kMostGrowthMb = 10;

// 0 where there is no /proc.
double resident_mb() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * 4096 / 1e6;
}

}  // namespace

int main(int count, char** arguments) {
    CHECK(count == 3);
    lungsdk_model *film_model = opened("cxr-nodule", arguments[1]), *ct_model = opened("ct-nodule", arguments[1]);
    const Chest chest;
    const Ball ball;
    const auto answer = [&](bool is_ct) {
        lungsdk_result* result = nullptr;
        CHECK(!(is_ct ? lungsdk_assess_nodule(ct_model, &ball.volume, Ball::kCentre, &result)
                      : lungsdk_assess_film(film_model, &chest.film, &result)));
        const std::string json = lungsdk_result_json(result);
        lungsdk_result_free(result);
        return json;
    };
    const std::string expected[] = {answer(false), answer(true)};
    const auto run = [&](int calls) {
        std::vector<std::thread> threads;
        for (int thread = 0; thread < kThreads; ++thread) {
            threads.emplace_back([&] {
                for (int call = 0; call < calls / kThreads; ++call) CHECK(answer(call % 10 == 0) == expected[call % 10 == 0]);
            });
        }
        for (auto& thread : threads) thread.join();
        return resident_mb();
    };
    const int calls = std::atoi(arguments[2]);
    const double halfway = run(calls / 2), at_end = run(calls / 2);
    std::cout << halfway << " MB halfway, " << at_end << " MB at the end\n";
    CHECK(calls < 1000 || at_end - halfway < kMostGrowthMb);  // a short run is still filling the engines' pools
    lungsdk_close(film_model);
    lungsdk_close(ct_model);
}
