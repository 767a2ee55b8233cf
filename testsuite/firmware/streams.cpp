// Needs the unwind tables, type information, COMDAT groups and the constructors of libstdc++.
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Guard {
    std::string name;
    ~Guard() { std::cout << "unwound " << name << '\n'; }
};

struct SensorError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

static const std::map<std::string, double> limits = {{"heat", 85.5}, {"volts", 3.6}};

[[gnu::noipa]] void check(const std::string &name, double value)
{
    Guard guard{name};
    if (value > limits.at(name)) {
        std::ostringstream message;
        message << name << " is " << std::fixed << std::setprecision(2) << value;
        throw SensorError(message.str());
    }
}

extern "C" int in_flash(int value) noexcept
{
    return value * 3;
}

extern "C" int in_ram(int value) noexcept;

int main()
{
    try {
        check("volts", 5.25);
    } catch (const std::runtime_error &error) {
        std::cout << "caught " << error.what() << '\n';
    }
    try {
        std::vector<int>(2).at(7) = 1;
    } catch (const std::out_of_range &) {
        std::cout << "caught out_of_range\n";
    }
    std::cout << "ram " << in_ram(7) << std::endl;
}
