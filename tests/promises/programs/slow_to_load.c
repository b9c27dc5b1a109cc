/* Its constructor runs with the loader's main lock held, for as long as the program likes. */
void Hold(void);

__attribute__((constructor)) static void OnLoad(void) { Hold(); }
