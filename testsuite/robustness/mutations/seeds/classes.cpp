// Section groups, virtual tables and unwind tables.
struct Shape {
    virtual int area() const { return 1; }
    ~Shape();
};
template <int N> struct Square : Shape {
    int area() const override { return N * N; }
};
int measure(const Shape &);

extern "C" int shapes(int n)
{
    try {
        return n ? measure(Square<2>()) : measure(Square<3>());
    } catch (int code) {
        return code;
    }
}
