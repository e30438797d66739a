package main

func Example() {
	main()
	// Output:
	// 140 mailed, 0 refused
}
