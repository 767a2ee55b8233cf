/* Writes to the debugger's or QEMU's console. */
void print(const char *text);
int main(void);
