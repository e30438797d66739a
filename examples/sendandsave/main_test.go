package main

func Example() {
	main()
	// Output:
	// letssign saved: true
	// documenso saved: true
}
