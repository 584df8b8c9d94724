C
BinputJŒ¯0:¸=?¹;T·L29»\>êCWDùµÿAØBBãAû8“¹h»ËDoDêC²D»³F9?q¶=ºÓADø³9,DfAÀ=#A0>¥Cð¸y?çAœ¶ÙB=Ù;DBA5{Dò4Å;ÿDxD–D.Bq@#C;ðDžA®=`­—DÓC}BDèDv=	CÝ>79@Èº?º°@\B	¯þ¹w=*D±¹yDÅBAá9@/>öD	>n°V@€A„Cø<Þ¹ª=P@vBWCvDDu?6”?GDåC>C¯¶ÑCƒA—A¯B’C¼<T@ä±í9ÖDO,>.@•»T°Å3Ä@
AAC¬=·=n?ÿ@0¸F>